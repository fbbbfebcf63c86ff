// node breaker.js SECONDS
//
// Prints how many calls that succeed at once get through a closed cockatiel breaker, and in how many seconds.
// The sampling breaker is the one that counts a failure rate over a window, as penstock's does.
import { performance } from "node:perf_hooks";
import { argv, stdout } from "node:process";
import { SamplingBreaker, circuitBreaker, handleAll } from "cockatiel";

const breaker = circuitBreaker(handleAll, {
  halfOpenAfter: 10_000,
  breaker: new SamplingBreaker({ threshold: 0.3, duration: 10_000 }),
});
const work = () => 1;

/**
 * @param {number} seconds
 * @returns {Promise<[number, number]>}
 */
async function run(seconds) {
  const start = performance.now();
  let calls = 0;
  while (performance.now() - start < seconds * 1000) {
    for (let i = 0; i < 10_000; ++i) calls += await breaker.execute(work);
  }
  return [calls, (performance.now() - start) / 1000];
}

// The first run gives the compiler time to optimise.
await run(0.5);
stdout.write((await run(Number(argv[2]))).join(" "));
