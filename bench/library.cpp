#include "library.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <penstock/penstock.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "closed_loop.hpp"
#include "footprint.hpp"
#include "meter.hpp"
#include "support/certificates.hpp"
#include "support/redis_cluster.hpp"
#include "tally.hpp"

namespace penstock::bench {
namespace {

/// As many as the script's 50 connections hold when pipelined by 16.
constexpr int in_flight = 800;
constexpr std::int64_t batch_size = 256;

struct Limiter {
  explicit Limiter(const Workload& workload, const std::string& redis_url = {},
                   const std::string& ca_file = {})
      : engine(Rules::parse(rules_for(workload)),
               {.redis = redis_url, .store_timeout = store_timeout, .redis_ca_file = ca_file}) {}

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

using Drive = std::function<Tally(const Limiter&, const Deadline&)>;

Sample throughput_on(std::deque<support::RedisServer>& servers, const Limiter& limiter,
                     const Workload& workload, Seconds length, const Drive& drive) {
  limiter.fill(workload.keys);

  std::vector<CpuMeter> meters;
  meters.reserve(servers.size());
  for (support::RedisServer& server : servers) meters.emplace_back(server.process().pid());
  const Stopwatch watch;
  const Tally tally = drive(limiter, Deadline{length});
  Usage usage{.elapsed = watch.elapsed()};
  for (const CpuMeter& meter : meters) usage.redis_cpu += meter.used();
  tally.verify(workload, usage.elapsed);
  return throughput(tally.decisions, usage);
}

Sample throughput_on_redis(const Workload& workload, Seconds length, const Drive& drive) {
  std::deque<support::RedisServer> redis(1);
  return throughput_on(redis, Limiter{workload, redis.front().url()}, workload, length, drive);
}

Drive closed_loop(const Workload& workload) {
  return [&workload](const Limiter& limiter, const Deadline& deadline) {
    return run_closed_loop(limiter.policy, workload, in_flight, deadline);
  };
}

}  // namespace

Sample library_throughput(const Workload& workload, Seconds length) {
  return throughput_on_redis(workload, length, closed_loop(workload));
}

Sample library_on_cluster(const Workload& workload, Seconds length) {
  support::RedisCluster cluster{{.primaries = 3}};
  return throughput_on(cluster.nodes(), Limiter{workload, cluster[0].url()}, workload, length,
                       closed_loop(workload));
}

Sample library_over_tls(const Workload& workload, Seconds length) {
  support::Authority authority;
  std::deque<support::RedisServer> redis;
  redis.emplace_back(authority.redis_arguments("IP:127.0.0.1"));
  const Limiter limiter{workload, redis.front().url(), authority.certificate()};
  return throughput_on(redis, limiter, workload, length, closed_loop(workload));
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
