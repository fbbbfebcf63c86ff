"""The served description against what the server does."""

import importlib
import json
import re
from typing import Any
from urllib.parse import parse_qsl

from harness import ROOT, StackTest, fetch

jsonschema = importlib.import_module("jsonschema")

RULES = """
limits: {
  it: {rate: 2/h, per: user, on_store_error: deny},
  moving: {rate: 9/s, adapt: {signal: load, target: 70%, min: 1/s, max: 20/s}},
  slot: {concurrency: 1},
  free: {rate: unlimited}}
breakers: {stock: {fallback: [1]}}
"""
METHODS = ("get", "post")


def inlined(node: Any, document: Any) -> Any:
    """With each reference replaced, and no object allowed a field that is not described."""
    if isinstance(node, list):
        return [inlined(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, section, kind, name = node["$ref"].split("/")
        return inlined(document[section][kind][name], document)
    closed = {"additionalProperties": False} if "properties" in node else {}
    return closed | {key: inlined(value, document) for key, value in node.items()}


class Description(StackTest):
    def setUp(self) -> None:
        self.port = self.serve(self.write(RULES)).port("http")
        document = json.loads(fetch(self.port, "GET /openapi.json").body)
        self.paths = inlined(document["paths"], document)
        self.reasons = document["components"]["schemas"]["Decision"]["properties"]["reason"]["enum"]
        self.seen: set[tuple[str, str, str]] = set()

    def call(self, request: str, status: int, body: object = None, **headers: str) -> Any:
        """Holds the request and its response to the description."""
        method, target = request.lower().split(" ")
        path, _, query = target.partition("?")
        (template,) = (known for known in self.paths if re.fullmatch(re.sub("{.*?}", "[^/]+", known), path))
        operation = self.paths[template][method]
        names = {one["name"] for one in self.paths[template].get("parameters", []) + operation.get("parameters", [])}
        self.assertLessEqual({"attributes" if name == "user" else name for name, _ in parse_qsl(query)}, names)
        if body is not None:
            jsonschema.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])

        response = fetch(self.port, request, None if body is None else json.dumps(body), headers)
        self.assertEqual(response.status, status, response.body)
        key = next(key for key in (str(status), f"{status // 100}XX", "default") if key in operation["responses"])
        kind = response.headers["Content-Type"]
        self.seen.add((template, method, key))
        if "content" not in operation["responses"][key]:
            self.assertEqual(response.body, "")
            return None
        answer = json.loads(response.body) if kind.endswith("json") else response.body
        jsonschema.validate(answer, operation["responses"][key]["content"][kind]["schema"])
        return answer

    def test_every_described_response_is_one_that_the_server_gives(self) -> None:
        forwarded = {"X-Forwarded-For": "192.0.2.1"}
        envoy = {"domain": "it", "descriptors": [{"entries": [{"key": "user", "value": "e"}]}], "hitsAddend": 2}
        for path in ("/healthz", "/readyz", "/healthcheck", "/openapi.json"):
            self.call(f"GET {path}", 200)
        self.call("GET /openapi.json", 403, Origin="null")
        for method in ("GET", "POST"):
            self.call(f"{method} /v1/check/it?user=a&hold=false&attempt=1", 200)
            self.call(f"{method} /v1/check/it?user=a&cost=3", 429)
            self.call(f"{method} /v1/check/nope", 404)
        self.call("POST /v1/check/it", 429, {"user": "a"})
        self.call("POST /v1/check", 200, [{"name": "free"}, {"name": "it", "attributes": {"user": 1}, "cost": 0}])
        self.call("POST /v1/check", 400, [{"name": "it"}])
        self.call("GET /v1/gate/free", 200, **forwarded)
        self.call("GET /v1/gate/it", 400, **forwarded)
        for status in (200, 429):
            self.call("POST /json", status, envoy)
        self.call("POST /json", 404, envoy | {"domain": "nope"})
        for verb in ("refund", "charge"):
            self.call(f"POST /v1/{verb}/it?cost=1", 200, {"user": True})
            self.call(f"POST /v1/{verb}/it", 400)

        self.call("POST /v1/signals/load?value=0.5&source=db1", 200)
        self.call("POST /v1/signals/nope?value=0.5", 404)

        ticket = self.call("GET /v1/check/slot", 200)["ticket"]
        self.call("GET /v1/check/slot", 429)
        self.call(f"POST /v1/renew/{ticket}", 200)
        self.call(f"POST /v1/report/{ticket}?outcome=success&latency_ms=1.5", 200)
        self.call(f"POST /v1/renew/{ticket}", 410)
        self.call("POST /v1/report/x?outcome=success", 400)
        ticket = self.call("GET /v1/check/stock", 200)["ticket"]
        self.call(f"POST /v1/report/{ticket}?outcome=throttled&retry_after_ms=600000", 200)
        self.assertEqual(self.call("GET /v1/check/stock", 503)["fallback"], [1])

        absent = f"redis://127.0.0.1:{self.reserve_port()}"
        self.port = self.serve(self.write(RULES), "--redis", absent, "--max-keys", "1").port("http")
        self.assertEqual(self.call("GET /readyz", 200), {"status": "degraded", "orders": "unknown"})
        self.assertTrue(self.call("POST /v1/charge/it?user=kept", 200)["degraded"])
        for verb in ("check", "refund", "charge"):
            self.call(f"POST /v1/{verb}/it?user=a", 503)

        self.call_queues()

        described = {
            (template, method, key)
            for template, path in self.paths.items()
            for method in METHODS
            for key in path.get(method, {"responses": []})["responses"]
        }
        self.assertEqual(self.seen, described)

    def call_queues(self) -> None:
        """The endpoint is another penstock, which answers a POST to a check with 200, and any other with 404."""
        shop = f"http://127.0.0.1:{self.serve(self.write(RULES)).port('http')}/v1/check"
        queues = f"queues: {{good: {{admit: it, deliver_to: '{shop}/free'}}, bad: {{deliver_to: '{shop}/nope'}}}}"
        flags = ("--redis", self.start_redis()[1], "--store-timeout", "10s")
        self.port = self.serve(self.write(RULES + queues), *flags).port("http")
        self.call("POST /v1/queues/good?user=a&cost=2", 200, Prefer="wait=30")
        self.call("POST /v1/queues/good?user=a", 429)
        self.call("POST /v1/queues/good", 400)
        job = self.call("POST /v1/queues/bad", 202)["id"]
        self.assertEqual(self.call(f"GET /v1/queues/bad/{job}", 200, Prefer="wait=30")["result"]["status"], 404)
        self.call(f"GET /v1/queues/good/{job}", 404)

    def test_every_path_and_reason_in_the_source_is_described(self) -> None:
        source = "".join(file.read_text() for file in (ROOT / "src/server/http").glob("*.?pp"))
        routes = set(re.findall(r'"(/[a-z][\w./]*)"', source))
        self.assertEqual(routes, {re.sub("{.*}", "", template) for template in self.paths})
        reasons = re.findall(r"case Reason::(\w+):", (ROOT / "include/penstock/decision.hpp").read_text())
        self.assertCountEqual(reasons, self.reasons)
