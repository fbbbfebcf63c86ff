"""The server with its standard error on a pipe that nobody reads."""

import fcntl
import json
import re
import subprocess

from harness import BUILD, ENVIRONMENT, PATIENCE_SECONDS, Program, StackTest, fetch

RULES = "breakers: {carriers: {per: host, open_for: 1h}}"


class UnreadLog(StackTest):
    def setUp(self) -> None:
        rules = self.write(RULES)
        command = [str(BUILD / "penstock"), "serve", "--rules", str(rules), "--http", "127.0.0.1:0"]
        self.server = self.enterContext(
            subprocess.Popen([*command, "--admin", "127.0.0.1:0"], stderr=subprocess.PIPE, env=ENVIRONMENT)
        )
        self.addCleanup(self.server.kill)
        self.program = Program(self.server, rules)
        assert self.server.stderr
        self.log = self.server.stderr
        fcntl.fcntl(self.log, fcntl.F_SETPIPE_SZ, 4096)
        ports = (found for line in self.log for found in re.findall(rb"http://127\.0\.0\.1:(\d+)", line))
        self.admin_port, self.port = int(next(ports)), int(next(ports))

    def open_circuit(self, host: int) -> None:
        ticket = json.loads(fetch(self.port, f"GET /v1/check/carriers?host={host}").body)["ticket"]
        self.assertEqual(fetch(self.port, f"POST /v1/report/{ticket}?outcome=throttled").status, 200)

    def test_checks_and_sigterm_are_answered(self) -> None:
        for host in range(500):
            self.open_circuit(host)
        self.assertEqual(fetch(self.port, "GET /v1/check/carriers?host=499").status, 503)
        self.server.terminate()
        self.assertEqual(self.server.wait(PATIENCE_SECONDS), 0)

    def test_dropped_lines_are_counted(self) -> None:
        self.log.close()
        self.open_circuit(1)
        self.program.wait_until(
            lambda: "\npenstock_log_lines_dropped_total 1\n" in fetch(self.admin_port, "GET /metrics").body
        )
