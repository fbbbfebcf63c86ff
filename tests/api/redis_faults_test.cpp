#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <future>
#include <mutex>
#include <penstock/penstock.hpp>

#include "support/redis_server.hpp"

namespace penstock {
namespace {

using namespace std::chrono_literals;
using support::eventually;
using testing::HasSubstr;

class RedisFaults : public testing::Test {
 protected:
  /// Connects, and returns the one limit.
  Policy connect(const std::string& url, std::chrono::milliseconds timeout = 30s) {
    const Log keep = [this](LogLevel /*level*/, std::string_view message) {
      const std::scoped_lock lock{mutex_};
      log_.append(message).append("\n");
    };
    const Rules rules = Rules::parse("limits: {it: {rate: 1000/366day}}");
    return engine_.emplace(rules, Options{.redis = url, .store_timeout = timeout, .log = keep}).policy("it");
  }

  std::string log() {
    const std::scoped_lock lock{mutex_};
    return log_;
  }

  static bool comes_back(const Policy& it) {
    return eventually([&] { return !it.check({}, {.cost = 0}).degraded; });
  }

  support::RedisServer redis;

 private:
  std::mutex mutex_;
  std::string log_;
  std::optional<Engine> engine_;
};

TEST_F(RedisFaults, AFlushedScriptIsSentAgainAndChargesOnce) {
  const Policy it = connect(redis.url());
  EXPECT_EQ(it.check().remaining, 999);
  redis.call({"SCRIPT", "FLUSH"});
  EXPECT_EQ(it.check().remaining, 998);
  EXPECT_EQ(it.check().remaining, 997);
  EXPECT_EQ(redis.calls("eval"), 1);
  EXPECT_EQ(log(), "");
}

TEST_F(RedisFaults, AConnectionDroppedWhileIdleCostsNoAnswer) {
  const Policy it = connect(redis.url());
  for (int left = 999; left > 980; --left) {
    ASSERT_EQ(it.check().remaining, left);
    ASSERT_EQ(redis.number({"CLIENT", "KILL", "SKIPME", "yes"}), 1);
  }
  EXPECT_EQ(log(), "");
}

TEST_F(RedisFaults, ADebitThatMayHaveRunIsNotSentAgain) {
  const Policy it = connect(redis.url());
  redis.call({"CLIENT", "PAUSE", "30000", "WRITE"});
  auto cut_off = std::async(std::launch::async, [&] { return it.check(); });
  ASSERT_TRUE(eventually([&] { return redis.info("blocked_clients") == "1"; }));
  redis.call({"CLIENT", "KILL", "SKIPME", "yes"});
  EXPECT_EQ(cut_off.get().reason, Reason::unavailable);

  redis.call({"CLIENT", "UNPAUSE"});
  EXPECT_EQ(it.check().remaining, 999);
}

TEST_F(RedisFaults, ASilentRedisIsAnsweredForAndReturnsUnaided) {
  const Policy it = connect(redis.url(), 100ms);
  redis.process().signal(SIGSTOP);
  for (int i = 0; i < 1000; ++i) {
    const Decision decision = it.check();
    ASSERT_TRUE(!decision && decision.degraded && decision.reason == Reason::unavailable);
  }
  EXPECT_THAT(log(), HasSubstr("no answer in 100 ms"));

  redis.process().signal(SIGCONT);
  ASSERT_TRUE(comes_back(it));
  EXPECT_GE(it.check({}, {.cost = 0}).remaining, 999) << "only the first was ever sent";
  EXPECT_THAT(log(), HasSubstr("is answering"));
}

TEST_F(RedisFaults, AnEngineStartsWithoutRedisAndOutlivesARestart) {
  redis.kill();
  const Policy it = connect(redis.url());
  EXPECT_THAT(log(), HasSubstr("Connection refused"));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(it.check().reason, Reason::unavailable);
    redis.start();
    ASSERT_TRUE(comes_back(it));
    EXPECT_EQ(it.check().remaining, 999);
    redis.kill();
  }
}

TEST_F(RedisFaults, AnErrorFromRedisIsARefusalWithItsCauseInTheLog) {
  const Policy it = connect(redis.url());
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_EQ(it.check().reason, Reason::unavailable);
  EXPECT_THAT(log(), HasSubstr("OOM"));
  redis.call({"CONFIG", "SET", "maxmemory", "0"});
  EXPECT_EQ(it.check().remaining, 999);
}

TEST_F(RedisFaults, WrongCredentialsAreFatalAtTheStartAndStayOutOfTheMessage) {
  redis.call({"CONFIG", "SET", "requirepass", "right"});
  redis.call({"ACL", "SETUSER", "app", "on", ">p@ss", "~penstock:*", "+@all"});
  const auto url = [&](std::string_view credentials) {
    return fmt::format("redis://{}localhost:{}", credentials, redis.port());
  };

  EXPECT_THAT([&] { connect(url("")); }, testing::ThrowsMessage<Error>(HasSubstr("AUTH")));
  EXPECT_THAT([&] { connect(url(":hunter2@")); },
              testing::ThrowsMessage<Error>(
                  testing::AllOf(HasSubstr("WRONGPASS"), testing::Not(HasSubstr("hunter2")))));
  EXPECT_EQ(connect(url(":right@")).check().remaining, 999);
  EXPECT_EQ(connect(url("app:p%40ss@")).check().remaining, 998);
}

TEST_F(RedisFaults, AUnixSocketWorks) {
  const support::Scratch scratch;
  const std::string path = scratch.path() / "redis.sock";
  const support::RedisServer local{{"--unixsocket", path}};
  EXPECT_EQ(connect("unix://" + path).check().remaining, 999);
}

}  // namespace
}  // namespace penstock
