"""The rate limit service as grpc++ and Google's protobuf library see it."""

import csv
import importlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BUILD, ROOT, Program, StackTest, fetch, run

json_format = importlib.import_module("google.protobuf.json_format")

Json = dict[str, Any]

SHOULD_RATE_LIMIT = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
HEALTH = "/grpc.health.v1.Health/Check"
RULES = """
domain: shop
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 2, name: 'say "hi"'}}
  - {key: banned, rate_limit: {unit: year}}
"""


@dataclass
class Reply:
    code: int
    message: bytes
    cause: str


def request(domain: str, entries: str, **descriptor: object) -> Json:
    pairs = [dict(zip(["key", "value"], entry.split("="))) for entry in entries.split(",") if entry != "-"]
    return {"domain": domain, "descriptors": [{"entries": pairs, **descriptor}]}


class GrpcTest(StackTest):
    def setUp(self) -> None:
        folder = self.folder()
        run(["protoc", f"-I{Path(__file__).parent}", f"--python_out={folder}", "ratelimit.proto"]).check_returncode()
        sys.path.append(str(folder))
        self.messages = importlib.import_module("ratelimit_pb2")

    def connect(self, server: Program) -> None:
        command = [f"{BUILD}/grpc_client", f"127.0.0.1:{server.port('grpc')}"]
        self.client = self.enterContext(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        )

    def call(self, method: str, message: bytes, timeout_ms: int = 60_000, token: str = "-") -> Reply:
        assert self.client.stdin and self.client.stdout
        print(method, timeout_ms, token, "x" + message.hex(), file=self.client.stdin)
        code, answer, cause = self.client.stdout.readline().rstrip("\n").split(" ", 2)
        return Reply(int(code), bytes.fromhex(answer[1:]), cause)

    def encode(self, asked: Json) -> bytes:
        return bytes(json_format.ParseDict(asked, self.messages.Request()).SerializeToString())

    def ask(self, asked: Json) -> Json:
        reply = self.call(SHOULD_RATE_LIMIT, self.encode(asked))
        self.assertEqual(reply.code, 0, reply.cause)
        return dict(json_format.MessageToDict(self.messages.Response.FromString(reply.message)))


class Service(GrpcTest):
    def test_grpc_and_json_give_the_same_answers(self) -> None:
        self.connect(self.serve(self.write(RULES), "--redis", self.start_redis()[1], "--store-timeout", "30s"))
        http = self.serve(self.write(RULES)).port("http")
        steps = [
            (request("shop", "user=a", hitsAddend="0"), "OK", 2),
            (request("shop", "user=a") | {"hitsAddend": 2}, "OK", 0),
            (request("shop", "user=a"), "OVER_LIMIT", 0),
            (request("shop", "user=a", hitsAddend="2", isNegativeHits=True), "OK", 1),
            (request("shop", "user=a", limit={"requestsPerUnit": 9, "unit": "YEAR"}), "OK", 7),
            (request("shop", "user=" + "long" * 50_000), "OK", 1),
            (request("shop", "banned="), "OVER_LIMIT", 0),
            (request("other", "user=a"), "OK", 0),
        ]
        for asked, code, remaining in steps:
            over_grpc = self.ask(asked)
            response = fetch(http, "POST /json", json.dumps(asked))
            over_http = json.loads(response.body)
            resets = [int(one["statuses"][0].pop("durationUntilReset", "0s")[:-1]) for one in (over_grpc, over_http)]
            self.assertAlmostEqual(resets[0], resets[1], delta=30)
            self.assertEqual(over_http, over_grpc)
            self.assertEqual(response.status, 200 if code == "OK" else 429)
            self.assertEqual(over_grpc["overallCode"], code)
            self.assertEqual(over_grpc["statuses"][0].get("limitRemaining", 0), remaining)

    def test_health_is_open_and_the_rest_needs_the_token(self) -> None:
        self.connect(self.serve(self.write(RULES), "--token-file", self.write("s3cret")))
        serving = Reply(0, b"\x08\x01", "")
        self.assertEqual(self.call(HEALTH, b""), serving)
        self.assertEqual(self.call(HEALTH, b"\x0a\x09ratelimit"), serving)
        self.assertEqual(self.call(HEALTH, b"\x0a\x01x").code, 5)
        message = self.encode(request("shop", "user=a"))
        for token, code in (("-", 16), ("s3creT", 16), ("s3cret", 0)):
            self.assertEqual(self.call(SHOULD_RATE_LIMIT, message, token=token).code, code)

    def test_errors_name_their_cause_and_leave_the_connection_usable(self) -> None:
        self.connect(self.serve(self.write("limits: {it: {rate: 5/h, per: user}}")))
        rows = [
            (SHOULD_RATE_LIMIT, b"", 3, "no domain"),
            (SHOULD_RATE_LIMIT, b"\x12\x7f", 3, "not a RateLimitRequest"),
            (SHOULD_RATE_LIMIT, self.encode(request("it", "ip=1")), 3, 'needs the attribute "user"'),
            (SHOULD_RATE_LIMIT, self.encode(request("100% é", "user=a")), 5, '"100% é"'),
            (SHOULD_RATE_LIMIT, bytes(2**20 + 1), 8, "1 MiB"),
            ("/grpc.health.v1.Health/Watch", b"", 12, "ShouldRateLimit"),
        ]
        for method, message, code, cause in rows:
            reply = self.call(method, message)
            self.assertEqual(reply.code, code, reply.cause)
            self.assertIn(cause, reply.cause)
        self.assertEqual(self.ask(request("it", "user=a"))["statuses"][0]["limitRemaining"], 4)

    def test_a_silent_redis_is_answered_for_before_the_deadline(self) -> None:
        redis, url = self.start_redis()
        self.connect(self.serve(self.write(RULES), "--redis", url, "--store-timeout", "30s"))
        self.ask(request("shop", "user=a"))
        redis.process.send_signal(signal.SIGSTOP)
        reply = self.call(SHOULD_RATE_LIMIT, self.encode(request("shop", "user=b")), timeout_ms=2500)
        redis.process.send_signal(signal.SIGCONT)
        self.assertEqual(reply, Reply(4, b"", "Redis is not answering"))
        self.assertEqual(self.ask(request("shop", "user=c"))["overallCode"], "OK")


class PublishedLookups(GrpcTest):
    """The configuration tests of envoyproxy/ratelimit, as tables. They are not part of this repository."""

    data = Path(os.environ.get("PENSTOCK_ENVOY_CASES", ROOT / "../shared/data/envoy-ratelimit"))

    def rows(self, table: str) -> list[dict[str, str]]:
        if not self.data.is_dir():
            self.skipTest("set PENSTOCK_ENVOY_CASES to the folder of envoyproxy/ratelimit's cases")
        return list(csv.DictReader((self.data / table).read_text().splitlines(), delimiter="\t"))

    def rules(self, files: str) -> Path:
        folder = self.folder()
        for number, file in enumerate(files.split(",")):
            shutil.copy(self.data / file, folder / f"{number}.yaml")
        return folder

    def check_lookup(self, row: dict[str, str]) -> None:
        descriptor: Json = {}
        if row["override"] != "-":
            count, unit = row["override"].split("/")
            descriptor["limit"] = {"requestsPerUnit": count, "unit": unit.upper()}
        # More than any limit here holds, so that only shadow mode lets it through.
        status = self.ask(request(row["domain"], row["entries"], hitsAddend=10**6, **descriptor))["statuses"][0]
        status.pop("durationUntilReset", None)
        expected: Json = {"code": "OVER_LIMIT" if row["shadow"] == "0" else "OK"}
        if row["expect"] == "unlimited":
            expected["limitRemaining"] = 2**32 - 1
        if row["expect"] == "limit":
            expected["currentLimit"] = {"requestsPerUnit": int(row["rate"]), "unit": row["unit"].upper()}
            if row["name"] != "-":
                expected["currentLimit"]["name"] = row["name"]
        self.assertEqual(status, expected, row)

    def test_lookups(self) -> None:
        rows = self.rows("lookups.tsv")
        self.assertEqual(len(rows), 102)
        for files, group in itertools.groupby(rows, lambda row: row["files"]):
            self.connect(self.serve(self.rules(files), *(["--merge-domains"] if "," in files else [])))
            for row in group:
                self.check_lookup(row)

    def test_load_errors(self) -> None:
        causes = [
            "has no domain", "another file has the domain", "has no key", "defined twice", "defined twice",
            'the unit "foo"', "replaces itself", "has no name", "not valid YAML", 'unknown key "ratelimit"',
            'unknown key "requestsperunit"', 'unknown key "0.25"', "a descriptor is a map", "has no unit",
        ]
        for row, cause in zip(self.rows("load_errors.tsv"), causes, strict=True):
            flags = ["--merge-domains"] if "merging on" in row["why"] else []
            result = run([BUILD / "penstock", "validate", *flags, self.rules(row["file"])])
            self.assertEqual(result.returncode, 1, row)
            self.assertRegex(result.stderr, rf"\.yaml:\d+: .*{cause}")
        self.assertEqual(run([BUILD / "penstock", "validate", self.data / "examples"]).stderr, "")
