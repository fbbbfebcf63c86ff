"""penstock ctl and the admin API, against real servers."""

import contextlib
import json
import socket

from harness import BUILD, fetch, run
from nodes import RULES, AdminTest, Node


class Orders(AdminTest):
    def test_each_order_is_given_and_lifted(self) -> None:
        node = self.alone()
        key = {"user": "a b&c=d", "host": "x"}
        for give, lift, name, field, ordered, usual in [
            (["ban", "per-user", "user=a b&c=d"], "unban", "per-user", "reason", "banned", "ok"),
            (["set", "per-user", "user=a b&c=d", "9/s"], "unset", "per-user", "limit", 9, 2),
            (["set", "site", "--rate", "1/s", "--burst", "7"], "unset", "site", "limit", 7, 3600),
            (["set", "slots", "5"], "unset", "slots", "limit", 5, 2),
            (["trip", "stock", "--for", "1h"], "auto", "stock", "reason", "open", "ok"),
            (["trip", "carriers", "host=x"], "auto", "carriers", "reason", "open", "ok"),
        ]:
            with self.subTest(give):
                node.ctl(*give)
                self.assertEqual(node.check(name, cost="0", **key)[field], ordered)
                same_key = [word for word in give if "=" in word]
                self.assertIn("is no longer", node.ctl(lift, name, *same_key))
                self.assertEqual(node.check(name, cost="0", **key)[field], usual)
                self.assertIn("no such order", node.ctl(lift, name, *same_key))

    def test_an_order_expires_and_says_so(self) -> None:
        node = self.alone()
        node.ctl("set", "site", "0/s", "--for", "10ms")
        node.program.wait_until(lambda: 'order expired: "site"' in node.program.log.read_text())
        self.assertTrue(node.check("site")["allowed"])

    def test_inspect_takes_nothing_and_reset_and_unban_clear_what_they_say(self) -> None:
        for node in [self.alone(), *self.fleet(1)]:
            node.check("checkout", user="ann")
            for _ in range(2):
                found = json.loads(node.ctl("inspect", "checkout", "user=ann", "--json"))["limits"]
                self.assertEqual([found[0]["remaining"], found[2]["state"]], [1, "limited"])
            node.ctl("reset", "per-user", "user=ann")
            self.assertRegex(node.ctl("inspect", "per-user", "user=ann"), r"per-user +2/h +ok +2 +2 ")

            for verb, after in [("unban", "limited"), ("reset", "ok")]:
                self.assertEqual([node.check("login", ip="1")["reason"] for _ in range(4)][-1], "banned")
                node.ctl(verb, "login", "ip=1")
                self.assertEqual(node.check("login", ip="1", cost="0")["reason"], after)

    def test_commands_reach_every_counter_of_a_key_and_say_what_is_left(self) -> None:
        rules = self.write("""
            limits:
              login: {rate: 1/h, per: ip, when: {path: /login}, ban: {after: 1}}
              tier: {rate: 2/min, algorithm: sliding-log, per: user, overrides: {when: {plan: pro}, rate: 1/h}}""")
        node = Node(self.serve(rules))
        node.check("tier", user="t", plan="pro")
        node.ctl("reset", "tier", "user=t")
        self.assertTrue(node.check("tier", user="t", plan="pro")["allowed"])

        for _ in range(2):
            node.check("login", ip="1", path="/login")
        self.assertIn("banned", node.ctl("inspect", "login", "ip=1"))
        key = json.loads(node.ctl("ban", "login", "ip=1", "--json"))["order"]["key"]
        node.ctl("unban", "login", f"--key={key}")
        self.assertEqual(node.check("login", ip="1", path="/login", cost="0")["reason"], "limited")
        node.program.wait_until(lambda: "is released, by 127.0.0.1" in node.program.log.read_text())

        node.ctl("ban", "login", "ip=1")
        self.assertIn("an order still bans it", node.ctl("reset", "login", "ip=1"))
        rules.write_text("limits: {login: {rate: 1/h, per: account}}")
        node.program.wait_until(lambda: "banned, to no effect under these rules" in node.ctl("status"))

    def test_reset_closes_a_breaker_for_one_key_or_all(self) -> None:
        for nodes in [[self.alone()], self.fleet(2)]:
            asked, other = nodes[0], nodes[-1]
            other.open_breaker("stock")
            self.assertEqual(asked.ctl("reset", "stock"), "stock is reset\n")
            other.program.wait_until(lambda: bool(other.check("stock")["allowed"]))

            for host in "ab":
                other.open_breaker("carriers", host=host)
            asked.ctl("reset", "carriers", "host=a")
            other.program.wait_until(lambda: bool(other.check("carriers", host="a")["allowed"]))
            self.assertFalse(other.check("carriers", host="b")["allowed"])
            asked.ctl("reset", "carriers")
            other.program.wait_until(lambda: bool(other.check("carriers", host="b")["allowed"]))

            asked.ctl("trip", "stock")
            self.assertIn("an order still forces it open", asked.ctl("reset", "stock"))

    def test_set_keeps_a_windows_period(self) -> None:
        node = Node(self.serve(self.write("""
            limits:
              stock: {rate: 1/30day, algorithm: fixed-window}
              spare: {rate: unlimited, algorithm: fixed-window}""")))
        node.ctl("set", "spare", "1/30day")
        for name in ["stock", "spare"]:
            node.check(name)
            self.assertIn("counts in windows of 30day", node.try_ctl("set", name, "120/day").stderr)
            self.assertFalse(node.check(name)["allowed"])
            node.ctl("set", name, "120/30day")
            self.assertEqual(node.check(name)["remaining"], 118)

    def test_a_slip_is_explained_and_changes_nothing(self) -> None:
        node = self.alone()
        for words, cause in [
            ("set per-user usr=1 9/s", 'is kept per user, so it takes no "usr"'),
            ("set per-usr 9/s", 'did you mean "per-user"'),
            ("set checkout 9/s", 'name one of its own: "per-user"'),
            ("set site 9", "takes a rate"),
            ("set slots 9/s", "takes a concurrency"),
            ("set site 9/s --burst 0", "burst must be"),
            ("set site 9/s --for 10", 'for: "10" is not a duration'),
            ("set site 9/s --for 0s", "from 1ms"),
            ("set site 9/s --for ", "it is empty"),
            ("ban per-user", "give user=VALUE"),
            ("ban per-user user=", "has no value"),
            ("ban per-user 42", "write NAME=VALUE"),
            ("ban site", "set it to 0/s"),
            ("ban trial user=1", "shadow"),
            ("reset per-user", "give user=VALUE"),
            ("reset slots", "calls under way"),
            ("trip site", "not a breaker"),
            ("trip carriers --key abc", "not a key's hash"),
            ("dead orders", "orders"),
        ]:
            with self.subTest(words):
                result = node.try_ctl(*words.split(" "))
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(cause, result.stderr)
        self.assertEqual(node.status()["changes"], [])

    def test_a_key_cannot_steer_the_terminal_and_stays_out_of_the_log(self) -> None:
        node = self.alone()
        key = "\x1b[2Jsecret\n\x9b\u202e"
        for user in [key.encode(), b"\xff", b"x" * 5000] * 3:
            node.check("per-user", user=user)
        keys = node.status()["refused_keys"]
        self.assertEqual([(one["exact"], one["refusals"]) for one in keys], [(True, 1), (False, 1), (False, 1)])
        said = node.ctl("ban", "per-user", f"user={key}") + node.ctl("status") + node.ctl("status", "--json")
        self.assertIn(r"user=\x1b[2Jsecret\n", said)
        self.assertNotRegex(said, "[\x1b\x9b\u202e]")
        self.assertNotIn("secret", node.program.log.read_text())

    def test_a_credential_is_never_shown_whole_and_is_banned_by_its_hash(self) -> None:
        rules = self.write("limits: {api: {rate: 1/h, per: api_key}}")
        node = Node(self.serve(rules))
        for secret in ["sk-live-AAAAAAAA-1234", "sk-live-BBBBBBBB-1234"] * 2 + ["sk-live-AAAAAAAA-1234"]:
            node.check("api", api_key=secret)
        worst, other = node.status()["refused_keys"]
        self.assertEqual([worst["attributes"], other["attributes"]], [{"api_key": "...1234"}] * 2)
        self.assertIn("give all of it", node.try_ctl("ban", "api", "api_key=...1234").stderr)
        node.ctl("ban", "api", f"--key={worst['key']}")
        self.assertEqual(node.check("api", api_key="sk-live-AAAAAAAA-1234")["reason"], "banned")
        self.assertEqual(node.check("api", api_key="sk-live-BBBBBBBB-1234")["reason"], "limited")

        rules.write_text("limits: {api: {rate: 1/h, per: user}}")
        node.program.wait_until(lambda: bool(node.status()["limits"][0]["per"] == ["user"]))
        self.assertNotIn("sk-live", json.dumps(node.status()))


class Fleet(AdminTest):
    def test_any_node_shows_and_steers_them_all(self) -> None:
        first, second = self.fleet(2)
        for node in [first, second] * 4:
            node.check("per-user", user="bot")
        second.open_breaker("carriers", host="ups")

        def totals() -> list[int]:
            series = json.loads(fetch(first.program.admin_port(), "GET /v1/traffic").body)["series"]
            return [sum(series.get("limit:per-user", {}).get(part, [])) for part in ("allowed", "refused")]

        first.program.wait_until(lambda: totals() == [2, 6])
        first.program.wait_until(lambda: "host=ups  open" in first.ctl("status"))
        status = first.status()
        self.assertEqual(len(status["nodes"]), 2)
        (refused,) = status["refused_keys"]
        self.assertEqual((refused["attributes"], refused["refusals"]), ({"user": "bot"}, 6))

        # By the hash that the log gives.
        key = status["breakers"][1]["circuits"][0]["key"]
        first.program.wait_until(lambda: f"for key {key} is open" in first.program.log.read_text())
        first.ctl("force-close", "carriers", f"--key={key}")
        second.program.wait_until(lambda: bool(second.check("carriers", host="ups")["allowed"]))

        # An order outlasts its rule, and can still be lifted.
        self.rules.write_text("limits: {site: {rate: 1/s}}")
        second.program.wait_until(lambda: not second.status()["breakers"])
        self.assertIn("no longer forced closed", second.ctl("auto", "carriers", f"--key={key}"))

        self.redis.stop()
        self.assertIn("did not confirm", first.try_ctl("set", "site", "5/s").stderr)
        self.assertIn("did not confirm", first.try_ctl("reset", "site").stderr)
        self.assertRegex(first.ctl("status"), "on 1 node.*\n! Redis at .* is unavailable.*\n! the other nodes")
        self.assertIn("penstock_redis_up 0", first.metrics())

    def test_an_outage_does_not_bring_back_what_another_node_has_reset(self) -> None:
        first, second = self.fleet(2)
        for ip in ("reset", "unbanned", "untouched"):
            self.assertEqual([first.check("login", ip=ip)["reason"] for _ in range(4)][-1], "banned")
        second.ctl("reset", "login", "ip=reset")
        second.ctl("unban", "login", "ip=unbanned")
        self.redis.stop()
        first.program.wait_until(lambda: bool(first.check("site")["degraded"]))
        for ip, reason in [("reset", "ok"), ("unbanned", "limited"), ("untouched", "banned")]:
            self.assertEqual(first.check("login", ip=ip)["reason"], reason, ip)

    def test_dead_jobs_are_listed_and_redriven(self) -> None:
        (node,) = self.fleet(1)
        job = node.kill_a_job()
        self.assertRegex(node.ctl("dead", "orders"), f"(?s)^1 of 1 dead jobs.*{job}")
        self.assertIn("has no dead job", node.try_ctl("redrive", "orders", "--job", "nothing").stderr)
        self.assertEqual(node.ctl("redrive", "orders", f"--job={job}"), "1 put back\n")


class Access(AdminTest):
    CALLS = ["GET /v1/status", "GET /v1/traffic", "GET /metrics", "POST /v1/trip/stock"]

    def statuses(self, node: Node, headers: dict[str, str]) -> set[int]:
        return {fetch(node.program.admin_port(), call, None, headers).status for call in self.CALLS}

    def test_without_a_token_other_sites_pages_are_refused(self) -> None:
        node = self.alone()
        for header in [("Origin", "http://shop.test"), ("Sec-Fetch-Site", "same-site"), ("Host", "shop.test")]:
            self.assertEqual(self.statuses(node, dict([header])), {403})
        self.assertEqual(fetch(node.program.admin_port(), "GET /v1/trip/stock").status, 405)
        self.assertEqual(fetch(node.program.port("http"), "POST /v1/trip/stock").status, 404)
        self.assertTrue(node.check("stock")["allowed"])
        self.assertEqual(self.statuses(node, {"Sec-Fetch-Site": "same-origin"}), {200})

    def test_the_admin_token_is_needed_or_failing_that_the_other(self) -> None:
        admins, callers = self.write("admins\n"), self.write("callers")
        node = self.alone("--token-file", callers, "--admin-token-file", admins)
        self.assertEqual(self.statuses(node, {}) | self.statuses(node, {"Authorization": "Bearer callers"}), {401})
        self.assertIn("give --admin-token-file", node.try_ctl("status").stderr)
        self.assertIn("POLICY", node.ctl("status", "--admin-token-file", admins))

        node = self.alone("--token-file", callers)
        self.assertEqual(self.statuses(node, {}), {401})
        self.assertEqual(self.statuses(node, {"Authorization": "Bearer callers"}), {200})

    def test_only_a_default_address_may_be_taken_and_only_loopback_may_be_open(self) -> None:
        serve = [str(BUILD / "penstock"), "serve", "--rules", str(self.write(RULES)), "--http", "127.0.0.1:0"]
        # If it cannot be had, it is taken already.
        with contextlib.suppress(OSError):
            self.enterContext(socket.create_server(("127.0.0.1", 7421)))
        program = self.start(serve)
        self.assertTrue(Node(program).check("site")["allowed"])
        self.assertIn("runs without a dashboard", program.log.read_text())
        self.assertIn("already in use", run(serve, PENSTOCK_ADMIN="127.0.0.1:7421").stderr)
        beyond = run([*serve, "--admin", ":0", "--token-file", self.write("callers")])
        self.assertIn("give --admin-token-file", beyond.stderr)

    def test_an_operator_gets_in_when_callers_have_every_connection(self) -> None:
        node = self.alone("--max-connections", "1")
        self.enterContext(socket.create_connection(("127.0.0.1", node.program.port("http"))))
        self.assertEqual(fetch(node.program.port("http"), "GET /healthz").status, 503)
        self.assertIn("POLICY", node.ctl("status"))
