// node server.js PORT REDIS_URL COUNT PERIOD_SECONDS
//
// A rate limit service as it is commonly built on Node, with no framework, answering as penstock does.
import { createServer } from "node:http";
import { argv } from "node:process";
import { parse } from "node:querystring";
import { Redis } from "ioredis";
import { RateLimiterRedis, RateLimiterRes } from "rate-limiter-flexible";

/** @typedef {import("node:http").ServerResponse} Response */

const [port, redisUrl, count, periodSeconds] = argv.slice(2);
const limitName = "per-user";
const checkPath = "/v1/check/api?";
const policyHeader = `"${limitName}";q=${count};w=${periodSeconds}`;

// Auto-pipelining sends all the commands of one turn of the event loop in one write.
const redis = new Redis(redisUrl, { enableAutoPipelining: true });
const limiter = new RateLimiterRedis({
  storeClient: redis,
  points: Number(count),
  duration: Number(periodSeconds),
});

/**
 * @param {Response} response
 * @param {boolean} allowed
 * @param {RateLimiterRes} state
 * @returns {void}
 */
function answer(response, allowed, state) {
  const body = JSON.stringify({
    allowed,
    reason: allowed ? "ok" : "limited",
    by: limitName,
    limit: limiter.points,
    remaining: state.remainingPoints,
    retry_after_ms: allowed ? 0 : state.msBeforeNext,
    reset_after_ms: state.msBeforeNext,
    wait_ms: 0,
    degraded: false,
  });
  const resetSeconds = Math.ceil(state.msBeforeNext / 1000);
  /** @type {import("node:http").OutgoingHttpHeaders} */
  const headers = {
    "Content-Type": "application/json",
    "Content-Length": body.length,
    RateLimit: `"${limitName}";r=${state.remainingPoints};t=${resetSeconds}`,
    "RateLimit-Policy": policyHeader,
  };
  if (!allowed) headers["Retry-After"] = resetSeconds;
  response.writeHead(allowed ? 200 : 429, headers).end(body);
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {Response} response
 * @returns {void}
 */
function route({ url = "" }, response) {
  if (url === "/readyz") {
    response.writeHead(redis.status === "ready" ? 200 : 503).end();
    return;
  }
  const user = url.startsWith(checkPath) && parse(url.slice(checkPath.length)).user;
  if (typeof user !== "string") {
    response.writeHead(400).end();
    return;
  }
  limiter.consume(user).then(
    (state) => answer(response, true, state),
    (/** @type {unknown} */ refusal) => {
      if (refusal instanceof RateLimiterRes) answer(response, false, refusal);
      else response.writeHead(503).end();
    },
  );
}

createServer(route).listen(Number(port), "127.0.0.1");
