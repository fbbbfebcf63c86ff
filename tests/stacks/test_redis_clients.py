"""Stock Redis clients at their default settings, against penstock on a real Redis."""

import importlib
import json
from pathlib import Path

from harness import StackTest, run

redis = importlib.import_module("redis")

FIRST_CHECK = [1, "ok", "it", 1000, 999, 0, 86400, 0, 0, None, None]


class RedisClients(StackTest):
    def listen(self, *flags: str | Path) -> int:
        rules = self.write("limits: {it: {rate: 1000/day, per: user}}")
        return self.serve(rules, "--redis", self.start_redis()[1], "--store-timeout", "30s", *flags).port("redis")

    def test_redis_cli(self) -> None:
        cli = ["redis-cli", "-p", str(self.listen())]
        for version in ("-2", "-3"):
            result = run([*cli, version, "--json", "PS.CHECK", "it", "user", version])
            self.assertEqual(json.loads(result.stdout), FIRST_CHECK)
        self.assertEqual(run(cli, "CL.THROTTLE cli 15 30 60\n").stdout.split(), ["0", "16", "15", "-1", "2"])
        self.assertIn("errors: 0, replies: 5000", run([*cli, "--pipe"], "PS.CHECK it user pipe\r\n" * 5000).stdout)

    def test_redis_benchmark(self) -> None:
        port = self.listen()
        benchmark = ["redis-benchmark", "-p", str(port), "-q", "-n", "800"]
        for arguments in (["-t", "ping"], ["-P", "16", "PS.CHECK", "it", "user", "load"]):
            result = run(benchmark + arguments)
            self.assertEqual((result.returncode, result.stderr), (0, ""))
        look = redis.Redis("127.0.0.1", port).execute_command("PS.CHECK", "it", "user", "load", "cost", 0)
        self.assertIn(look[4], range(1, 202))

    def test_redis_py(self) -> None:
        port = self.listen("--token-file", self.write("s3cret"))
        with self.assertRaises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", port).execute_command("PS.CHECK", "it", "user", "a")
        client = redis.Redis("127.0.0.1", port, db=2, password="s3cret", client_name="shop", decode_responses=True)
        self.assertEqual(client.execute_command("PS.CHECK", "it", "user", "a"), FIRST_CHECK)
        for transaction in (True, False):
            pipeline = client.pipeline(transaction)
            for _ in range(3000):
                pipeline.execute_command("CL.THROTTLE", str(transaction), 1999, 1, 3600)
            self.assertEqual([reply[0] for reply in pipeline.execute()], [0] * 2000 + [1] * 1000)
        with self.assertRaisesRegex(redis.ResponseError, "unknown command"):
            client.get("key")
        self.assertTrue(client.ping())

    def test_ioredis(self) -> None:
        for password in ("", ":s3cret@"):
            flags = ["--token-file", str(self.write("s3cret"))] if password else []
            url = f"redis://{password}127.0.0.1:{self.listen(*flags)}"
            result = run(["node", Path(__file__).with_name("ioredis_client.js"), url])
            self.assertEqual(result.stderr, "")
            check, pipeline, transaction = json.loads(result.stdout)
            self.assertEqual(check, FIRST_CHECK)
            self.assertEqual(pipeline, [[None, [0, 16, 15, -1, 2]], [None, "PONG"]])
            self.assertEqual(transaction[0][1][:2], [1, 16])
