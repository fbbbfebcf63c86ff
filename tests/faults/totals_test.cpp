// What is sold and charged in all, through a Redis that pauses, is slow, or whose replies are lost.
#include <gmock/gmock.h>

#include <csignal>

#include "load.hpp"
#include "support/redis_server.hpp"
#include "support/slow_link.hpp"

namespace penstock::tests {
namespace {

using support::eventually;

class Totals : public testing::Test {
 protected:
  Policy start_node(const std::string& url, const char* policy, std::chrono::milliseconds timeout = 100ms) {
    const Options options{.redis = url, .store_timeout = timeout, .log = journal.log()};
    const Policy found = nodes.emplace_back(rules, options).policy(policy);
    await_redis(found);
    return found;
  }

  static void await_redis(const Policy& policy) {
    EXPECT_TRUE(eventually([&] {
      const Decision look = policy.check({{"user", "nobody"}}, {.cost = 0});
      return !look.degraded && look.reason != Reason::unavailable;
    }));
  }

  std::int64_t used(const char* limit, const AttributeList& attributes = {}) {
    const Engine auditor{rules, {.redis = redis.url(), .store_timeout = patient}};
    const Decision look = auditor.policy(limit).check(attributes, {.cost = 0});
    return look.limit - look.remaining;
  }

  Rules rules = Rules::parse(R"(
limits:
  stock: {rate: 100/30day, algorithm: fixed-window, starts: first-request}
  one-each: {rate: 1/30day, per: user}
  shared: {rate: 1000/day, on_store_error: local}
  tokens: {rate: 1000000/30day, algorithm: fixed-window, starts: first-request}
  slot: {concurrency: 1}
policies:
  buy: {limits: [stock, one-each]}
)");
  support::RedisServer redis;
  Journal journal;
  std::vector<Engine> nodes;
};

TEST_F(Totals, AQuotaSellsExactlyItsCountThroughPausesAndNobodyWhoWasRefusedIsCharged) {
  const std::array buy{start_node(redis.url(), "buy"), start_node(redis.url(), "buy")};
  std::array<Reason, 400> reasons{};
  std::atomic<int> answered = 0;
  int asked = 0;
  const auto ask = [&](int times) {
    for (; times > 0; --times, ++asked) {
      buy.at(asked % 2).check_async({{"user", asked}}, [&, user = asked](const Decision& decision) {
        reasons.at(user) = decision.reason;
        ++answered;
      });
    }
    ASSERT_TRUE(eventually([&] { return answered == asked; }));
  };
  for (const auto pause : {50ms, 300ms, 1200ms}) {
    ask(10);
    redis.process().signal(SIGSTOP);
    ask(20);
    std::this_thread::sleep_for(pause);
    ask(20);
    redis.process().signal(SIGCONT);
    for (const Policy& policy : buy) await_redis(policy);
  }
  while (asked < std::ssize(reasons)) ask(10);

  EXPECT_EQ(std::ranges::count(reasons, Reason::ok), 100) << journal.text();
  EXPECT_GE(std::ranges::count(reasons, Reason::unavailable), 120);
  const Policy one_each = start_node(redis.url(), "one-each", patient);
  for (int user = 0; user < asked; ++user)
    EXPECT_EQ(one_each.check({{"user", user}}, {.cost = 0}).allowed, reasons.at(user) != Reason::ok) << user;
}

TEST_F(Totals, AShareHasOnlyWhatWasLeftAndNothingIsLeftWhenRedisReturns) {
  const Policy shared = start_node(redis.url(), "shared", 500ms);
  const auto admitted = [&] {
    int count = 0;
    for (int i = 0; i < 300; ++i) count += shared.check() ? 1 : 0;
    return count;
  };
  ASSERT_TRUE(shared.check({}, {.cost = 900}));
  redis.process().signal(SIGSTOP);
  EXPECT_EQ(admitted(), 100);
  redis.process().signal(SIGCONT);
  EXPECT_TRUE(eventually([&] {
    const Decision decision = shared.check();
    EXPECT_FALSE(decision.allowed);
    return !decision.degraded;
  }));
  EXPECT_EQ(shared.refund({}, 10).remaining, 10) << "the check that Redis ran late counts once";
}

TEST_F(Totals, ChargesAndRefundsDuringAPauseReachRedisOnce) {
  const Policy tokens = start_node(redis.url(), "tokens");
  redis.process().signal(SIGSTOP);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(tokens.charge({}, 1000));
  EXPECT_TRUE(tokens.refund({}, 300));
  redis.process().signal(SIGCONT);
  await_redis(tokens);
  nodes.clear();
  EXPECT_EQ(used("tokens"), 4700);
}

TEST_F(Totals, AChargeWhoseReplyIsLostIsSentAgainAndAppliedOnce) {
  support::SlowLink link{redis.port()};
  const Policy tokens = start_node(link.url(), "tokens", patient);
  link.cut_at_replies(true);
  const Decision decision = tokens.charge({}, 1000);
  EXPECT_TRUE(decision.allowed && decision.degraded);
  EXPECT_EQ(used("tokens"), 1000) << "Redis ran it";
  link.cut_at_replies(false);
  await_redis(tokens);
  nodes.clear();
  EXPECT_EQ(used("tokens"), 1000);
  EXPECT_THAT(journal.text(), testing::Not(testing::HasSubstr("is lost")));
}

TEST_F(Totals, ACallThatWasLetThroughInAPauseKeepsItsSlotWhenRedisRunsItsCheckLate) {
  const Policy slot = start_node(redis.url(), "slot");
  redis.process().signal(SIGSTOP);
  const Decision running = slot.check();
  EXPECT_TRUE(running.allowed && running.degraded);
  redis.process().signal(SIGCONT);
  await_redis(slot);
  EXPECT_EQ(used("slot"), 1);
  running.ticket.report(Outcome::success);
  EXPECT_TRUE(eventually([&] { return used("slot") == 0; }));
}

TEST_F(Totals, ANodeThatIsStoppedDuringAPauseWaitsToTellRedisOfItsCharges) {
  const Policy tokens = start_node(redis.url(), "tokens");
  redis.process().signal(SIGSTOP);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(tokens.charge({}, 1000));
  const std::jthread resume{[this] {
    std::this_thread::sleep_for(1500ms);
    redis.process().signal(SIGCONT);
  }};
  nodes.clear();
  EXPECT_EQ(used("tokens"), 5000);
}

TEST_F(Totals, ANodeThatStopsBeforeRedisReturnsSaysWhatIsLost) {
  const Policy tokens = start_node(redis.url(), "tokens");
  redis.kill();
  EXPECT_TRUE(tokens.charge({}, 1000));
  nodes.clear();
  EXPECT_THAT(journal.text(), testing::HasSubstr("is lost"));
}

// The times are ten times the defaults', so that a busy machine can keep them.
TEST_F(Totals, ARedisThatIsSlowButWithinTheTimeoutGivesExactAnswers) {
  support::SlowLink link{redis.port()};
  const Policy tokens = start_node(link.url(), "tokens", 1s);
  link.set_round_trip(700ms);
  std::atomic<int> answered = 0;
  std::atomic<int> exact = 0;
  for (int i = 0; i < 60; ++i) {
    tokens.check_async({}, [&](const Decision& decision) {
      exact += decision.allowed && !decision.degraded ? 1 : 0;
      ++answered;
    });
    std::this_thread::sleep_for(40ms);
  }
  ASSERT_TRUE(eventually([&] { return answered == 60; }));
  EXPECT_EQ(exact, 60) << journal.text();
  nodes.clear();
}

}  // namespace
}  // namespace penstock::tests
