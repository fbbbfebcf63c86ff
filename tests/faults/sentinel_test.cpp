#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "least_acl.hpp"
#include "load.hpp"
#include "support/certificates.hpp"

namespace penstock::tests {
namespace {

using support::eventually;
using support::RedisServer;
using testing::HasSubstr;
using testing::ThrowsMessage;

void monitor(RedisServer& sentinel, const RedisServer& primary) {
  sentinel.call({"SENTINEL", "MONITOR", "main", "127.0.0.1", std::to_string(primary.port()), "1"});
}

bool names(RedisServer& sentinel, const RedisServer& primary) {
  return sentinel.call({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"}).at(1) ==
         std::to_string(primary.port());
}

std::string url_of(std::initializer_list<std::uint16_t> ports) {
  std::string hosts;
  for (const std::uint16_t port : ports)
    hosts += fmt::format("{}127.0.0.1:{}", hosts.empty() ? "" : ",", port);
  return fmt::format("redis+sentinel://{}/main", hosts);
}

Decision check_with(Options options) {
  options.store_timeout = patient;
  return Engine{Rules::parse("limits: {it: {rate: 9/h}}"), options}.policy("it").check();
}

class SentinelFaults : public testing::Test {
 protected:
  SentinelFaults() {
    replica.replicate(primary);
    monitor(sentinel, primary);
    const auto knows_replica = [&] {
      return testing::Value(sentinel.call({"SENTINEL", "REPLICAS", "main"}), testing::Contains("ok"));
    };
    EXPECT_TRUE(eventually(knows_replica));
  }

  void survive_losing_the_primary_to(int signal) {
    const support::ReservedPort dead_sentinel;
    Load load{{.redis = url_of({dead_sentinel.number(), sentinel.port()})}};
    primary.process().signal(signal);
    sentinel.call({"SENTINEL", "SET", "main", "down-after-milliseconds", "500", "failover-timeout", "2000"});
    load.expect_degraded();
    ASSERT_TRUE(eventually([&] { return names(sentinel, replica); })) << sentinel.process().out();
    load.expect_recovery();
    load.verify(Load::State::lost_once);
  }

  RedisServer primary;
  RedisServer replica;
  RedisServer sentinel{{"--sentinel"}};
};

TEST_F(SentinelFaults, AKilledPrimaryIsReplaced) { survive_losing_the_primary_to(SIGKILL); }

TEST_F(SentinelFaults, AFrozenPrimaryIsLeft) { survive_losing_the_primary_to(SIGSTOP); }

TEST_F(SentinelFaults, AReplacedPrimaryThatStillTakesWritesIsLeftThoughAStaleSentinelNamesIt) {
  // It can neither hear of the failover nor put an end to the old primary's writing.
  RedisServer stale{{"--sentinel"}};
  primary.call({"ACL", "SETUSER", "deaf", "on", ">deaf", "+ping"});
  stale.call({"SENTINEL", "MONITOR", "main", "127.0.0.1", std::to_string(primary.port()), "9"});
  stale.call({"SENTINEL", "SET", "main", "auth-user", "deaf", "auth-pass", "deaf"});

  Load load{{.redis = url_of({stale.port(), sentinel.port()}), .store_timeout = patient}};
  sentinel.call({"SENTINEL", "FAILOVER", "main"});
  ASSERT_TRUE(eventually([&] { return names(sentinel, replica); })) << sentinel.process().out();
  const auto is_left = [&] {
    return primary.call({"CLIENT", "LIST"}).at(0).find("cmd=eval") == std::string::npos;
  };
  EXPECT_TRUE(eventually(is_left, 5s));
  EXPECT_TRUE(primary.is_primary());

  sentinel.kill();
  const std::int64_t calls = primary.calls("evalsha");
  load.go_on(400);
  EXPECT_EQ(primary.calls("evalsha"), calls);
  EXPECT_TRUE(names(stale, primary));
  sentinel.start();
  monitor(sentinel, replica);
  stale.kill();
  load.verify(Load::State::lost_once);
}

TEST(SentinelFaultsAtTheStart, AbsentSentinelsAreWaitedForButAWrongNameIsFatal) {
  RedisServer primary;
  RedisServer sentinel{{"--sentinel"}};
  const std::string url = url_of({sentinel.port()});
  EXPECT_THAT([&] { return check_with({.redis = url}); },
              ThrowsMessage<Error>(HasSubstr("no master of that name")));
  EXPECT_THAT([&] { return check_with({.redis = sentinel.url()}); },
              ThrowsMessage<Error>(HasSubstr("is a Sentinel")));
  EXPECT_THAT([&] { return check_with({.redis = url_of({primary.port()})}); },
              ThrowsMessage<Error>(HasSubstr("not a Sentinel")));

  sentinel.kill();
  const Engine engine{Rules::parse("limits: {it: {rate: 9/h}}"), {.redis = url}};
  EXPECT_TRUE(engine.policy("it").check().degraded);
  sentinel.start();
  monitor(sentinel, primary);
  EXPECT_TRUE(eventually([&] { return !engine.policy("it").check({}, {.cost = 0}).degraded; }));
}

TEST(SentinelFaultsAtTheStart, TlsAndTheLeastAclsWork) {
  support::Authority authority;
  std::vector<std::string> arguments = authority.redis_arguments("IP:127.0.0.1");
  RedisServer primary{arguments};
  arguments.emplace_back("--sentinel");
  RedisServer sentinel{arguments};
  monitor(sentinel, primary);
  add_least_user(primary);
  run_from_the_docs(sentinel, "ACL SETUSER watcher");

  Options options{
      .redis = fmt::format("rediss+sentinel://penstock:PASSWORD@127.0.0.1:{}/main", sentinel.port()),
      .redis_ca_file = authority.certificate(),
      .sentinel_user = "watcher",
      .sentinel_password = "PASSWORD"};
  EXPECT_EQ(check_with(options).remaining, 8);
  EXPECT_EQ(check_with(options).remaining, 7);
  options.sentinel_password = "wrong";
  EXPECT_THAT([&] { return check_with(options); },
              ThrowsMessage<Error>(testing::AllOf(HasSubstr("Sentinel"), HasSubstr("WRONGPASS"))));
}

}  // namespace
}  // namespace penstock::tests
