#include "library.hpp"

#include <algorithm>
#include <functional>
#include <penstock/penstock.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "closed_loop.hpp"
#include "footprint.hpp"
#include "meter.hpp"
#include "support/redis_server.hpp"
#include "tally.hpp"

namespace penstock::bench {
namespace {

/// As many as the script's 50 connections hold when pipelined by 16.
constexpr int in_flight = 800;
constexpr std::int64_t batch_size = 256;

struct Limiter {
  explicit Limiter(const Workload& workload, const std::string& redis_url = {})
      : engine(Rules::parse(rules_for(workload)), {.redis = redis_url, .store_timeout = store_timeout}) {}

  /// Gives each key state, so that a trial measures no first use.
  void fill(std::int64_t keys) const {
    for (std::int64_t first = 0; first < keys; first += batch_size) {
      std::vector<Check> batch;
      for (std::int64_t user = first; user < std::min(keys, first + batch_size); ++user) {
        batch.push_back({policy, {{"user", user}}});
      }
      if (!std::ranges::all_of(engine.check(batch), &Decision::allowed)) {
        throw std::runtime_error("a key's first request was not admitted");
      }
    }
  }

  Engine engine;
  Policy policy = engine.policy(policy_name);
};

Sample throughput_on_redis(const Workload& workload, Seconds length,
                           const std::function<Tally(const Limiter&, const Deadline&)>& drive) {
  support::RedisServer redis;
  const Limiter limiter{workload, redis.url()};
  limiter.fill(workload.keys);

  const CpuMeter redis_cpu{redis.process().pid()};
  const Stopwatch watch;
  const Tally tally = drive(limiter, Deadline{length});
  const Usage usage{.elapsed = watch.elapsed(), .redis_cpu = redis_cpu.used()};
  tally.verify(workload, usage.elapsed);
  return throughput(tally.decisions, usage);
}

}  // namespace

Sample library_throughput(const Workload& workload, Seconds length) {
  return throughput_on_redis(workload, length, [&](const Limiter& limiter, const Deadline& deadline) {
    return run_closed_loop(limiter.policy, workload, in_flight, deadline);
  });
}

Sample library_batches(const Workload& workload, Seconds length) {
  return throughput_on_redis(workload, length, [&](const Limiter& limiter, const Deadline& deadline) {
    RandomUsers users{workload};
    std::vector<Check> batch(batch_size, Check{limiter.policy});
    Tally tally;
    while (!deadline.passed()) {
      for (Check& check : batch) check.attributes = {{"user", users.next()}};
      for (const Decision& decision : limiter.engine.check(batch)) tally.add(decision);
    }
    return tally;
  });
}

Sample library_latency(const Workload& workload, Seconds length) {
  const support::RedisServer redis;
  const Limiter limiter{workload, redis.url()};
  limiter.fill(workload.keys);

  RandomUsers users{workload};
  Tally tally;
  const Sample sample = latency(length, [&] { tally.add(limiter.policy.check({{"user", users.next()}})); });
  tally.verify(workload, length);
  return sample;
}

Sample library_from_memory(const Workload& workload, Seconds length) {
  const Limiter limiter{workload};
  limiter.fill(workload.keys);

  RandomUsers users{workload};
  Tally tally;
  const Stopwatch watch;
  const Deadline deadline{length};
  while (!deadline.passed()) tally.add(limiter.policy.check({{"user", users.next()}}));
  const Usage usage{.elapsed = watch.elapsed()};
  tally.verify(workload, usage.elapsed);
  return throughput(tally.decisions, usage);
}

Sample library_footprint(const Workload& workload, Seconds /*length*/) {
  support::RedisServer redis;
  const Limiter limiter{workload, redis.url()};
  return footprint(redis, [&] { limiter.fill(workload.keys); });
}

}  // namespace penstock::bench
