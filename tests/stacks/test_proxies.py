"""The configurations in examples/proxies, with only their ports changed."""

import re
import select
import shutil
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

from harness import ENVIRONMENT, ROOT, Command, Response, StackTest, fetch, listens

EXAMPLES = ROOT / "examples/proxies"
# As release 0.3.0 had it, and as its users still do.
OLD_NGINX_CONF = Path(__file__).parent / "nginx-0.3.0.conf"


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = b"shop " + self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class CountingRelay(ThreadingTCPServer):
    """Passes connections on to a loopback port, and counts them."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self.target = ("127.0.0.1", port)
        self.connections = 0

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        self.connections += 1
        with suppress(ConnectionError), socket.create_connection(self.target) as target:
            while True:
                source = select.select([request, target], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (target if source is request else request).sendall(data)


class ProxyTest(StackTest):
    def ask(self, client: int, request: str, body: str | None = None, **headers: str) -> Response:
        spelt = {name.replace("_", "-"): value for name, value in headers.items()}
        return fetch(self.port, request, body, spelt, f"127.0.0.{client}")

    def start_proxy(self, folder: Path, command: Command, rules: str) -> None:
        self.penstock = self.serve(EXAMPLES / rules)
        self.relay = self.enterContext(CountingRelay(self.penstock.port("http")))
        threading.Thread(target=self.relay.serve_forever, args=[0.01]).start()
        self.addCleanup(self.relay.shutdown)
        self.port = self.reserve_port()
        ports = {":7420": self.relay.server_address[1], ":8080": self.port, ":9000": self.start_service(Shop)}
        for example in [*EXAMPLES.iterdir(), OLD_NGINX_CONF]:
            text = re.sub(":(7420|8080|9000)", lambda port: f":{ports[port[0]]}", example.read_text())
            (folder / example.name).write_text(text)
        proxy = self.start(command, folder)
        proxy.wait_until(lambda: listens(self.port) and self.ask(9, "GET /").status != 404)

    def check_connections_are_reused(self, request: str, status: int) -> None:
        before = self.relay.connections
        self.assertEqual({self.ask(2, request).status for _ in range(20)}, {status})
        self.assertLessEqual(self.relay.connections - before, 2, request)

    def check_limits(self, command: Command, rules: str = "rules.yaml") -> None:
        self.start_proxy(self.folder(), command, rules)
        for _ in range(5):
            self.assertEqual(self.ask(2, "POST /login", "password").body, "shop password")
        refusal = self.ask(2, "POST /login", "password")
        self.assertEqual(refusal.status, 429)
        self.assertIn(int(refusal.headers["Retry-After"]), range(600, 721))
        self.assertRegex(refusal.headers["RateLimit"], '^"login";r=0')
        if rules != "nginx-rules.yaml":
            self.assertIn('"reason":"limited"', refusal.body)
        self.check_connections_are_reused("GET /catalogue", 200)
        self.check_connections_are_reused("GET /login", 429)

        forgeries = [
            {"X_Forwarded_For": "192.0.2.1"},
            {"X_Forwarded_For": "192.0.2.1, 127.0.0.1"},
            {"X_Real_IP": "192.0.2.1", "Forwarded": "for=192.0.2.1"},
            {"X_Forwarded_Uri": "/", "X_Forwarded_Prefix": "/x", "X_Original_URI": "/"},
        ]
        for forged in forgeries:
            self.assertEqual(self.ask(2, "GET /login", None, **forged).status, 429, forged)
        spellings = ["//login", "/./login", "/x/../login", "/%6cogin", "/x/%2e%2e/login", "/login/", "/login;x"]
        for target in [*spellings, "/login?ip=192.0.2.1&path=/&cost=0", f"http://127.0.0.1:{self.port}/login"]:
            self.assertEqual(self.ask(2, f"GET {target}").status, 429, target)
        # Connection asks a proxy to drop the headers that it names.
        for header in ("X-Forwarded-For", "X-Forwarded-Uri"):
            self.assertEqual(self.ask(2, "GET /login", Connection=header).status, 429, header)

        self.assertEqual(self.ask(2, "GET /catalogue").status, 200)
        self.assertEqual(self.ask(3, "GET /login", X_Forwarded_For="127.0.0.2", Origin="null").status, 200)
        self.penstock.stop()
        self.assertIn(self.ask(3, "GET /catalogue").status, [500, 502])


class Nginx(ProxyTest):
    def test_limits_hold(self) -> None:
        self.check_limits(["nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf"], "nginx-rules.yaml")

    def test_limits_hold_with_the_configuration_of_release_0_3_0(self) -> None:
        self.check_limits(["nginx", "-p", ".", "-e", "stderr", "-c", OLD_NGINX_CONF.name], "nginx-rules.yaml")

    def test_an_error_costs_no_connection(self) -> None:
        self.start_proxy(self.folder(), ["nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf"], "nginx-rules.yaml")
        self.check_connections_are_reused("GET /a/..;/b", 500)


class Caddy(ProxyTest):
    def test_limits_hold(self) -> None:
        self.check_limits(["caddy", "run", "--config", "Caddyfile"])


class Traefik(ProxyTest):
    def test_limits_hold(self) -> None:
        if not shutil.which("traefik", path=ENVIRONMENT["PATH"]):
            self.skipTest("there is no traefik; ./test installs it where there is micromamba")
        self.check_limits(["traefik", "--configFile", "traefik.yaml"])
