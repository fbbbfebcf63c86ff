// Tickets and Policy::call, through the public API.
#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <penstock/penstock.hpp>
#include <stdexcept>
#include <thread>

#include "support/redis_server.hpp"

namespace penstock {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

constexpr const char* calling_shop = R"(
  limits:
    one: {concurrency: 1}
    four: {concurrency: 4}
    twice: {rate: 2/366day}
    brisk: {rate: 1/50ms}
    paced: {rate: 1/h, burst: 3, algorithm: leaky-bucket, max_wait: 1day}
  breakers: {stock: {min_calls: 1, confidence: off, open_for: 1h, fallback: none}}
  policies:
    again: {limits: one, retry: {attempts: 3, backoff: 1ms}}
    charged: {limits: twice, retry: {attempts: 3, backoff: 1ms}}
    patient: {retry: {backoff: 1h}})";

class Calls : public testing::TestWithParam<bool> {
 protected:
  Options options() {
    if (GetParam() && !redis) redis.emplace();
    return {.redis = redis ? redis->url() : "",
            .store_timeout = 30s,
            .log = [](LogLevel /*level*/, std::string_view /*message*/) {},
            .on_breaker_change =
                [this](const BreakerChange& change) { opened = change.to == BreakerPhase::open; }};
  }

  int fail() {
    ++runs;
    throw std::runtime_error("down");
  }

  int runs = 0;
  std::atomic<bool> opened = false;
  std::optional<support::RedisServer> redis;
  Engine engine{Rules::parse(calling_shop), options()};
  Policy one = engine.policy("one");
  Policy again = engine.policy("again");
};

INSTANTIATE_TEST_SUITE_P(Stores, Calls, testing::Bool(),
                         [](const auto& test) { return test.param ? "Redis" : "Memory"; });

TEST_P(Calls, WorkThatOutlastsTicketTtlKeepsItsSlot) {
  engine.reload(Rules::parse("limits: {one: {concurrency: 1, ticket_ttl: 600ms}}"));
  one.call({}, [&] {
    std::this_thread::sleep_for(900ms);
    EXPECT_EQ(one.check().reason, Reason::busy);
  });
  EXPECT_TRUE(one.check());
}

TEST_P(Calls, ASlotIsHeldUntilItsTicketIsReportedOrItsLastCopyGoes) {
  Ticket copy = one.check().ticket;
  EXPECT_EQ(one.check().reason, Reason::busy);
  EXPECT_EQ(copy.renew(), TicketStatus::ok);
  copy = {};

  const Decision decision = one.check();
  ASSERT_TRUE(decision);
  EXPECT_EQ(decision.ticket.report(Outcome::success), Receipt{});
  const Decision next = one.check();
  EXPECT_TRUE(next);
  EXPECT_EQ(decision.ticket.report(Outcome::success).status, TicketStatus::repeated);
  EXPECT_FALSE(one.check());
}

TEST_P(Calls, ADetachedTicketKeepsItsSlotUntilItsTextIsReported) {
  const std::string text = one.check().ticket.detach();
  EXPECT_EQ(engine.ticket(text).renew(), TicketStatus::ok);
  EXPECT_FALSE(one.check());
  EXPECT_THROW((void)engine.ticket(text.substr(1)), RequestError);

  std::promise<Receipt> receipt;
  engine.ticket(text).report_async(Outcome::ignore,
                                   [&](const Receipt& answer) { receipt.set_value(answer); });
  EXPECT_EQ(receipt.get_future().get(), Receipt{});
  EXPECT_TRUE(one.check());
}

TEST_P(Calls, AnEngineFreesWhatWasDroppedBeforeItGoesAndATicketMayOutliveIt) {
  Decision outliving;
  {
    const Engine other{Rules::parse(calling_shop), options()};
    EXPECT_TRUE(other.policy("one").check());
    outliving = other.policy("four").check();
  }
  outliving = {};
  EXPECT_TRUE(one.check());
}

TEST_P(Calls, ThreadsNeverHoldMoreThanTheConcurrency) {
  std::atomic<int> inside = 0;
  std::atomic<int> done = 0;
  const auto work = [&] {
    EXPECT_LE(++inside, 4);
    std::this_thread::yield();
    --inside;
    ++done;
  };
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      for (int i = 0; i < 100; ++i) engine.policy("four").call({}, work, {.deadline = Steady::now() + 1min});
    }};
  }
  threads.clear();
  EXPECT_EQ(done, 800);
  EXPECT_EQ(engine.policy("four").check({}, {.cost = 0}).remaining, 4);
}

TEST_P(Calls, RetriesUntilTheWorkSucceeds) {
  const auto third_time_lucky = [&] { return std::make_unique<int>(runs < 2 ? fail() : 7); };
  EXPECT_EQ(*again.call({}, third_time_lucky), 7);
  EXPECT_TRUE(one.check());
}

TEST_P(Calls, FallsBackOrRethrowsWhenTheAttemptsAreSpent) {
  const auto fallback = [](const Setback& setback) { return setback.error ? -setback.attempts : 0; };
  EXPECT_EQ(again.call(
                {}, [&] { return static_cast<std::int64_t>(fail()); }, fallback),
            -3);
  EXPECT_THROW(again.call({}, [&] { fail(); }), std::runtime_error);
  EXPECT_EQ(runs, 6);
}

TEST_P(Calls, EveryAttemptIsCheckedAndCharged) {
  const auto refuser = [](const Setback& setback) { return std::string{setback.decision.by}; };
  EXPECT_EQ(engine.policy("charged").call(
                {}, [&] { return std::to_string(fail()); }, refuser),
            "twice");
  EXPECT_EQ(runs, 2);
  EXPECT_THAT([&] { engine.policy("charged").call({}, [&] { fail(); }); },
              testing::ThrowsMessage<Refused>(R"(the call was refused by "twice": limited)"));
}

TEST_P(Calls, TheClassifierSaysWhichResultsAndExceptionsAreFailures) {
  const auto classify = [](const Attempt<int>& attempt) {
    return attempt.result ? *attempt.result >= 500 : !attempt.threw<std::invalid_argument>();
  };
  const auto fallback = [](const auto&) { return -1; };
  EXPECT_EQ(again.call(
                {}, [&] { return ++runs < 3 ? 503 : 404; }, fallback, {}, classify),
            404);
  EXPECT_EQ(again.call(
                {}, [] { return 503; }, fallback, {}, classify),
            -1);
  EXPECT_EQ(again.call(
                {}, [] { return 503; }, {}, classify),
            503);
  EXPECT_THROW(again.call(
                   {}, [] { return std::stoi("not a number"); }, fallback, {}, classify),
               std::invalid_argument);

  const auto throws = [](const auto&) -> bool { throw std::logic_error("classifier"); };
  EXPECT_THROW(again.call(
                   {}, [] {}, {}, throws),
               std::logic_error);
  EXPECT_TRUE(one.check());
}

TEST_P(Calls, WaitsForALimitUpToTheDeadlineAndNoLonger) {
  const auto admitted = [&](const char* policy, CallOptions options) {
    return engine.policy(policy).call(
        {}, [] { return true; }, [](const auto&) { return false; }, options);
  };
  const CallOptions within_a_minute{.deadline = Steady::now() + 1min};
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(admitted("brisk", within_a_minute));
  EXPECT_TRUE(admitted("paced", within_a_minute));
  EXPECT_FALSE(admitted("paced", within_a_minute));
  EXPECT_EQ(engine.policy("paced").check({}, {.cost = 0}).remaining, 2);

  const Decision holder = one.check();
  EXPECT_FALSE(admitted("one", {}));
  EXPECT_FALSE(admitted("one", {.deadline = Steady::now() + 20ms}));
}

TEST_P(Calls, StartsNoRetryPastTheDeadlineOrAfterALongPause) {
  EXPECT_THROW(engine.policy("patient").call({}, [&] { fail(); }, {.deadline = Steady::now() + 1min}),
               std::runtime_error);
  again.call(
      {}, [&] { ++runs; }, {}, [](const auto&) { return Report::throttled(1h); });
  EXPECT_EQ(runs, 2);
}

TEST_P(Calls, AnOpenBreakerGoesStraightToTheFallback) {
  const auto stock = [&] {
    return engine.policy("stock").call(
        {}, [&] { return std::to_string(fail()); },
        [](const Setback& setback) { return std::string{setback.decision.fallback}; },
        {.deadline = Steady::now() + 24h});
  };
  EXPECT_EQ(stock(), "");
  ASSERT_TRUE(support::eventually([&] { return opened.load(); }));
  EXPECT_EQ(stock(), R"("none")");
  EXPECT_EQ(runs, 1);
}

}  // namespace
}  // namespace penstock
