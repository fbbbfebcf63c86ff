#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <numeric>
#include <set>

#include "every_rule.hpp"
#include "least_acl.hpp"
#include "load.hpp"
#include "support/certificates.hpp"
#include "support/redis_cluster.hpp"

namespace penstock::tests {
namespace {

using support::eventually;
using support::RedisCluster;
using support::RedisServer;
using testing::HasSubstr;
using State = Load::State;

std::vector<Decision> check_each_user(const Engine& engine, const char* policy, int users,
                                      std::int64_t cost = 1) {
  std::vector<Check> batch;
  batch.reserve(users);
  for (int user = 0; user < users; ++user) batch.push_back({engine.policy(policy), {{"user", user}}, cost});
  return engine.check(batch);
}

/// By a shared decision. It asks again for those that a busy machine has refused as overload.
bool admits_each_user(const Engine& engine, int users) {
  const Policy policy = engine.policy("user");
  int user = 0;
  return eventually([&] {
    for (; user < users; ++user) {
      const Decision decision = policy.check({{"user", user}});
      if (!decision || decision.degraded) return false;
    }
    return true;
  });
}

std::int64_t count_of(RedisCluster& cluster, const char* error) {
  std::int64_t count = 0;
  for (RedisServer& node : cluster.nodes()) {
    const std::string statistics = node.info(fmt::format("errorstat_{}", error));
    if (!statistics.empty()) count += std::stoll(statistics.substr(statistics.find('=') + 1));
  }
  return count;
}

/// How many of each user's requests were admitted when three nodes all asked for each, three times.
std::vector<int> race(RedisCluster& cluster, const Rules& rules, int users) {
  std::vector<std::atomic<int>> admitted(users);
  std::vector<std::future<void>> nodes;
  for (const RedisServer& seed : cluster.nodes()) {
    nodes.push_back(std::async(std::launch::async, [&, url = seed.url()] {
      const Engine engine{rules, {.redis = url, .store_timeout = patient}};
      for (int round = 0; round < 3; ++round) {
        const std::vector<Decision> decisions = check_each_user(engine, "both", users);
        EXPECT_TRUE(std::ranges::none_of(decisions, &Decision::degraded));
        for (int user = 0; user < users; ++user) admitted[user] += decisions[user].allowed ? 1 : 0;
      }
    }));
  }
  for (std::future<void>& node : nodes) node.get();
  return {admitted.begin(), admitted.end()};
}

TEST(ClusterFaults, SeveralNodesAdmitNoMoreThanAUserLimitOrASiteLimitAllows) {
  RedisCluster cluster{{}};
  constexpr int users = 300;
  for (const char* algorithm : {"token-bucket", "sliding-window", "sliding-log"}) {
    for (const int site : {400, 1000}) {
      const Rules rules = Rules::parse(
          fmt::format("limits:\n  user-{1}: {{rate: 2/366day, per: user, algorithm: {0}}}\n"
                      "  site-{1}: {{rate: {1}/366day, algorithm: {0}}}\n"
                      "policies: {{both: {{limits: [site-{1}, user-{1}]}}, user: {{limits: [user-{1}]}}}}",
                      algorithm, site));
      const std::vector<int> admitted = race(cluster, rules, users);
      EXPECT_EQ(std::ranges::max(admitted), 2) << algorithm;
      EXPECT_EQ(std::reduce(admitted.begin(), admitted.end()), std::min(site, 2 * users)) << algorithm;

      // A bucket's give-back is short by what refilled meanwhile, and that takes as long to come back.
      const Engine engine{rules, {.redis = cluster[0].url(), .store_timeout = patient}};
      EXPECT_TRUE(eventually([&] {
        const std::vector<Decision> looks = check_each_user(engine, "user", users, 0);
        return std::ranges::equal(looks, admitted, {},
                                  [](const Decision& look) { return 2 - look.remaining; });
      })) << algorithm
          << ": a refusal stayed charged";
    }
  }
  for (RedisServer& node : cluster.nodes()) EXPECT_GT(node.number({"DBSIZE"}), users);
  EXPECT_EQ(count_of(cluster, "CROSSSLOT") + count_of(cluster, "MOVED"), 0);
}

TEST(ClusterFaults, ReshardingAndAPlannedFailoverCostNoAnswerUnderTheLeastAcl) {
  RedisCluster cluster{{.replicas = 1}};
  for (RedisServer& node : cluster.nodes()) {
    add_least_user(node);
    run_from_the_docs(node, "ACL SETUSER penstock +zadd");
    run_from_the_docs(node, "ACL SETUSER penstock +cluster");
  }
  const std::string replica_url = fmt::format("redis://penstock:PASSWORD@localhost:{}", cluster[3].port());
  Load load{{.redis = replica_url, .store_timeout = patient}};
  load.go_on(200);

  std::set<int> slots;
  while (slots.size() < 3) {
    const std::string key = cluster[1].call({"RANDOMKEY"}).at(0);
    slots.insert(static_cast<int>(cluster[1].number({"CLUSTER", "KEYSLOT", key})));
  }
  for (const int slot : slots) {
    const std::int64_t asked = count_of(cluster, "ASK");
    RedisCluster::move_slot(slot, cluster[1], cluster[2], [&] {
      cluster[2].call({"SCRIPT", "FLUSH"});
      EXPECT_TRUE(eventually([&] { return count_of(cluster, "ASK") > asked + 6; }));
    });
  }
  EXPECT_GT(count_of(cluster, "TRYAGAIN"), 0);

  cluster[3].call({"CLUSTER", "FAILOVER"});
  ASSERT_TRUE(eventually([&] { return cluster[3].is_primary() && !cluster[0].is_primary(); }));
  load.go_on();
  EXPECT_EQ(load.verify(State::kept), 0) << load.log();
  EXPECT_GT(count_of(cluster, "MOVED"), 0);
  use_every_kind_of_rule(replica_url);
}

TEST(ClusterFaults, AKilledPrimaryThatWasTheSeedIsReplaced) {
  RedisCluster cluster{{.replicas = 1}};
  Load load{{.redis = cluster[0].url()}};
  cluster[0].kill();
  // Only now, so that a busy machine brings about no failover of its own.
  for (const int node : {1, 2, 3}) cluster[node].call({"CONFIG", "SET", "cluster-node-timeout", "500"});
  load.expect_degraded();
  ASSERT_TRUE(eventually([&] { return cluster[3].is_primary(); })) << cluster[3].process().out();
  for (const int node : {1, 2, 3}) {
    cluster[node].call({"CONFIG", "SET", "cluster-node-timeout", "15000"});
    ASSERT_TRUE(eventually([&] {
      return cluster[node].call({"CLUSTER", "INFO"}).at(0).starts_with("cluster_state:ok");
    }));
  }
  load.expect_recovery();

  cluster[0].start();
  load.verify(State::lost_once);
}

TEST(ClusterFaults, TheReplicaIsFoundWhenTheOnlyPrimaryFreezes) {
  RedisCluster cluster{{.primaries = 1, .replicas = 1}};
  // The map leaves out a replica until it has replicated something.
  cluster[0].call({"SET", "something", "1"});
  ASSERT_TRUE(eventually([&] {
    return testing::Value(cluster[0].call({"CLUSTER", "SLOTS"}),
                          testing::Contains(std::to_string(cluster[1].port())));
  }));
  Load load{{.redis = cluster[0].url()}};
  cluster[0].process().signal(SIGSTOP);
  load.expect_degraded();
  cluster[1].call({"CLUSTER", "FAILOVER", "TAKEOVER"});
  load.expect_recovery();

  cluster[0].process().signal(SIGCONT);
  ASSERT_TRUE(eventually([&] { return !cluster[0].is_primary(); }));
  load.verify(State::lost_once);
}

TEST(ClusterFaults, ADeadShardDegradesItsOwnKeysOnly) {
  RedisCluster cluster{{.arguments = {"--cluster-require-full-coverage", "no"}}};
  constexpr int users = 240;
  const Rules rules = Rules::parse("limits: {user: {rate: 9/366day, per: user}}");
  const Options options{.redis = cluster[0].url(), .store_timeout = 1s};
  const Engine engine{rules, options};
  ASSERT_TRUE(admits_each_user(engine, users));
  const std::int64_t its_keys = std::ssize(cluster[2].call({"KEYS", "penstock:1{*"}));
  EXPECT_NEAR(static_cast<double>(its_keys), users / 3.0, users / 10.0);
  const auto degraded = [&](const Engine& node) {
    return std::ranges::count(check_each_user(node, "user", users, 0), true, &Decision::degraded);
  };

  Load load{{.redis = cluster[0].url()}};
  cluster[2].process().signal(SIGSTOP);
  load.expect_degraded();
  // Until the silence has lasted for the timeout, what is overdue counts as overload.
  EXPECT_TRUE(eventually([&] { return degraded(engine) == its_keys; }));
  cluster[2].process().signal(SIGCONT);
  load.expect_recovery();
  load.verify(State::kept);

  cluster[2].kill();
  EXPECT_TRUE(eventually([&] { return degraded(engine) == its_keys; }));
  const Engine newcomer{rules, options};
  EXPECT_TRUE(eventually([&] { return degraded(newcomer) == its_keys; }));
}

TEST(ClusterFaults, APolicyAcrossSlotsWithAFrozenShardIsDegradedAndLeaksNoSlot) {
  RedisCluster cluster{{}};
  const Engine engine{Rules::parse(R"(
    limits: {slot: {concurrency: 1, per: user, ticket_ttl: 1h}, site: {rate: 99/h}}
    policies: {both: {limits: [slot, site]}})"),
                      {.redis = cluster[0].url(), .store_timeout = 1s}};
  const auto shard_with = [&](const char* type) {
    return std::ranges::find_if(cluster.nodes(), [&](RedisServer& node) {
      return node.call({"SCAN", "0", "MATCH", "penstock:1{*", "COUNT", "999", "TYPE", type}).size() > 1;
    });
  };
  // Finds a user whose slot is on another shard than the site's count.
  int user = 0;
  auto frozen = shard_with("zset");
  for (; frozen == cluster.nodes().end() || frozen == shard_with("string"); ++user) {
    const Decision decision = engine.policy("both").check({{"user", user}});
    frozen = shard_with("zset");
    decision.ticket.report(Outcome::ignore);
  }

  frozen->process().signal(SIGSTOP);
  EXPECT_TRUE(engine.policy("both").check({{"user", user - 1}}).degraded);
  frozen->process().signal(SIGCONT);
  EXPECT_TRUE(eventually([&] {
    const Decision look = engine.policy("slot").check({{"user", user - 1}}, {.cost = 0});
    return look.allowed && !look.degraded;
  }));
}

TEST(ClusterFaults, AClusterOverTlsIsRecognisedWhenItFirstAnswers) {
  support::Authority authority;
  RedisCluster cluster{{.arguments = authority.redis_arguments("DNS:cache.test")}};
  const Rules rules = Rules::parse("limits: {user: {rate: 9/366day, per: user}}");
  Options options{
      .redis = cluster[0].url(), .redis_ca_file = authority.certificate(), .redis_tls_name = "cache.test"};

  cluster[0].process().signal(SIGSTOP);
  const Engine engine{rules, options};
  EXPECT_TRUE(std::ranges::all_of(check_each_user(engine, "user", 100), &Decision::degraded));
  cluster[0].process().signal(SIGCONT);
  EXPECT_TRUE(admits_each_user(engine, 100));
  for (RedisServer& node : cluster.nodes()) EXPECT_GT(node.number({"DBSIZE"}), 10);

  options.redis = fmt::format("rediss://penstock:PASSWORD@127.0.0.1:{}", cluster[0].port());
  add_least_user(cluster[0]);
  const auto start = [&] { const Engine another{rules, options}; };
  EXPECT_THAT(start, testing::ThrowsMessage<Error>(HasSubstr("NOPERM")));
  run_from_the_docs(cluster[0], "ACL SETUSER penstock +cluster");
  EXPECT_THAT(start, testing::ThrowsMessage<Error>(HasSubstr("WRONGPASS")))
      << "the other nodes lack the user";
}

}  // namespace
}  // namespace penstock::tests
