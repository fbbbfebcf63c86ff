#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "load.hpp"
#include "support/redis_server.hpp"

namespace penstock::tests {
namespace {

using support::eventually;
using testing::HasSubstr;
using State = Load::State;

class StandaloneFaults : public testing::Test {
 protected:
  /// Under load, between `begin` and `end` Redis must count as away.
  void survive(const std::function<void()>& begin, const std::function<void()>& end, const char* logged,
               State state = State::kept) {
    Load load{{.redis = redis.url()}};
    begin();
    load.expect_degraded();
    EXPECT_TRUE(eventually([&] { return load.log().find(logged) != std::string::npos; })) << load.log();
    end();
    load.expect_recovery();
    load.verify(state);
    EXPECT_THAT(load.log(), HasSubstr("is answering"));
  }

  auto calling(const std::vector<std::string>& command) {
    return [this, command] { redis.call(command); };
  }
  auto signalling(int signal) {
    return [this, signal] { redis.process().signal(signal); };
  }

  support::RedisServer redis;
};

TEST_F(StandaloneFaults, KilledAndRestarted) {
  survive([&] { redis.kill(); }, [&] { redis.start(); }, "Connection refused", State::lost_once);
}

TEST_F(StandaloneFaults, Frozen) {
  survive(signalling(SIGSTOP), signalling(SIGCONT), "no answer in 100 ms", State::paused);
}

TEST_F(StandaloneFaults, OutOfMemory) {
  survive(calling({"CONFIG", "SET", "maxmemory", "1"}), calling({"CONFIG", "SET", "maxmemory", "0"}), "OOM");
}

TEST_F(StandaloneFaults, RefusingWritesForLackOfReplicas) {
  if (redis.info("redis_version").starts_with("6.")) GTEST_SKIP() << "Redis 6 lets scripts write regardless";
  survive(calling({"CONFIG", "SET", "min-replicas-to-write", "1"}),
          calling({"CONFIG", "SET", "min-replicas-to-write", "0"}), "NOREPLICAS");
}

TEST_F(StandaloneFaults, DemotedToAReplicaWithItsConnectionsOpen) {
  const support::ReservedPort nobody;
  survive(calling({"REPLICAOF", "127.0.0.1", std::to_string(nobody.number())}),
          calling({"REPLICAOF", "NO", "ONE"}), "it is a replica");
}

TEST_F(StandaloneFaults, BusyWithSomeoneElsesScript) {
  redis.call({"CONFIG", "SET", "lua-time-limit", "10"});
  std::optional<support::Process> hog;
  const std::vector<std::string> command{"redis-cli", "-u", redis.url(), "EVAL", "while true do end", "0"};
  const auto kill_script = [&] {
    redis.call({"SCRIPT", "KILL"});
    hog->wait();
  };
  survive([&] { hog.emplace(command); }, kill_script, "BUSY");
}

TEST_F(StandaloneFaults, ScriptsFlushedAgainAndAgain) {
  Load load{{.redis = redis.url(), .store_timeout = patient}};
  for (int i = 0; i < 20; ++i) {
    redis.call({"SCRIPT", "FLUSH"});
    load.go_on(5);
  }
  EXPECT_EQ(load.verify(State::kept), 0);
  EXPECT_GE(redis.calls("eval"), 20);
}

TEST_F(StandaloneFaults, ConnectionsKilledAgainAndAgain) {
  Load load{{.redis = redis.url()}};
  for (int i = 0; i < 20; ++i) {
    // Pausing makes sure that some calls are in flight.
    if (i % 2 == 0) redis.call({"CLIENT", "PAUSE", "20000", "WRITE"});
    std::this_thread::sleep_for(5ms);
    redis.call({"CLIENT", "KILL", "SKIPME", "yes"});
    redis.call({"CLIENT", "UNPAUSE"});
    load.go_on(5);
  }
  load.expect_recovery();
  EXPECT_GT(load.verify(State::kept), 0);
}

TEST_F(StandaloneFaults, AnEvictionPolicyIsWarnedOfOnce) {
  redis.call({"CONFIG", "SET", "maxmemory-policy", "volatile-lru"});
  Journal journal;
  const Engine engine{Rules::parse("limits: {it: {rate: 9/h}}"),
                      {.redis = redis.url(), .store_timeout = patient, .log = journal.log()}};
  const std::string warning = journal.text();
  EXPECT_THAT(warning, HasSubstr("maxmemory-policy volatile-lru"));
  redis.call({"CLIENT", "KILL", "SKIPME", "yes"});
  EXPECT_TRUE(eventually([&] { return !engine.policy("it").check().degraded; }));
  EXPECT_EQ(journal.text().rfind("maxmemory-policy"), warning.find("maxmemory-policy"));
}

}  // namespace
}  // namespace penstock::tests
