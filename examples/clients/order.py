"""Places three orders under the policy `order` of rules.yaml. Run: python3 order.py"""

import json
import os
import sys
from http.client import HTTPException
from typing import TypedDict
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

PENSTOCK = os.environ.get("PENSTOCK_URL", "http://127.0.0.1:7420")
# Raise it above max_wait for a policy that makes callers wait.
TIMEOUT_SECONDS = 1


class Decision(TypedDict, total=False):
    allowed: bool
    reason: str
    retry_after_ms: int | None
    ticket: str


def post(target: str) -> Decision:
    try:
        response = urlopen(Request(PENSTOCK + target, method="POST"), timeout=TIMEOUT_SECONDS)
    except HTTPError as refusal:
        response = refusal
    with response:
        # A refusal is a decision too. Any other 4xx is a mistake of ours, and must not pass for an outage.
        if 400 <= response.status < 500 and response.status != 429:
            raise RuntimeError(response.read().decode())
        answer: Decision = json.load(response)
        return answer


def check(policy: str, **attributes: str) -> Decision:
    try:
        decision = post(f"/v1/check/{policy}?{urlencode(attributes)}")
        if decision.get("reason", "unavailable") != "unavailable":
            return decision
    except (OSError, HTTPException, ValueError):
        pass
    # Selling matters more here than the limit does. For logins or paid calls, refuse instead.
    print("penstock cannot decide, so going ahead", file=sys.stderr)
    return {"allowed": True}


def report(decision: Decision, outcome: str) -> None:
    try:
        if "ticket" in decision:
            post(f"/v1/report/{decision['ticket']}?outcome={outcome}")
    except (OSError, HTTPException, ValueError):
        print("the report was lost, so its ticket will lapse", file=sys.stderr)


def order(user: str) -> None:
    decision = check("order", user=user)
    if not decision["allowed"]:
        print(f"refused: {decision['reason']}, retry in {decision['retry_after_ms']} ms")
        return
    outcome = "failure"
    try:
        print("ordered")  # Your own work goes here.
        outcome = "success"
    finally:
        report(decision, outcome)


if __name__ == "__main__":
    for _ in range(3):
        order("python")
