// Places three orders under the policy `order` of rules.yaml. Run: node order.js
import console from "node:console";
import process from "node:process";
import { URLSearchParams } from "node:url";

const penstock = process.env.PENSTOCK_URL ?? "http://127.0.0.1:7420";
// Raise it above max_wait for a policy that makes callers wait.
const timeoutMs = 1000;

/** @typedef {{allowed: boolean, reason?: string, retry_after_ms?: number | null, ticket?: string}} Decision */

/**
 * @param {string} target
 * @returns {Promise<Response | undefined>} Nothing if penstock cannot be reached.
 */
function post(target) {
  return fetch(penstock + target, { method: "POST", signal: AbortSignal.timeout(timeoutMs) }).catch(() => undefined);
}

/**
 * @param {string} policy
 * @param {Record<string, string>} attributes
 * @returns {Promise<Decision>}
 */
async function check(policy, attributes) {
  const response = await post(`/v1/check/${policy}?${new URLSearchParams(attributes)}`);
  // A refusal is a decision too. Any other 4xx is a mistake of ours, and must not pass for an outage.
  if (response && response.status >= 400 && response.status < 500 && response.status !== 429) {
    throw new Error(await response.text());
  }
  const decision = /** @type {Decision | undefined} */ (await response?.json().catch(() => undefined));
  if (decision?.reason && decision.reason !== "unavailable") return decision;
  // Selling matters more here than the limit does. For logins or paid calls, refuse instead.
  console.error("penstock cannot decide, so going ahead");
  return { allowed: true };
}

/**
 * @param {Decision} decision
 * @param {"success" | "failure"} outcome
 */
async function report(decision, outcome) {
  if (!decision.ticket) return;
  const response = await post(`/v1/report/${decision.ticket}?outcome=${outcome}`);
  await response?.body?.cancel();
  if (!response?.ok) console.error("the report was lost, so its ticket will lapse");
}

/** @param {string} user */
async function order(user) {
  const decision = await check("order", { user });
  if (!decision.allowed) {
    console.log(`refused: ${decision.reason}, retry in ${decision.retry_after_ms} ms`);
    return;
  }
  let succeeded = false;
  try {
    console.log("ordered"); // Your own work goes here.
    succeeded = true;
  } finally {
    await report(decision, succeeded ? "success" : "failure");
  }
}

for (let i = 0; i < 3; i++) await order("node");
