// What limits and policies do, on both stores.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>

#include "rig.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using store::Action;

class Limits : public testing::TestWithParam<Kind> {
 protected:
  /// One limit, named `it`.
  static Rig limit(std::string_view settings) {
    return {GetParam(), fmt::format("limits: {{it: {{{}}}}}", settings)};
  }
  static Rig rules(const std::string& yaml) { return {GetParam(), yaml}; }
};

INSTANTIATE_TEST_SUITE_P(Stores, Limits, testing::Values(Kind::memory, Kind::redis),
                         [](const auto& test) { return test.param == Kind::memory ? "Memory" : "Redis"; });

const Ask one{"it"};
Ask costing(std::int64_t cost, Action action = Action::take) { return {"it", {}, cost, action}; }

TEST_P(Limits, AnObedientClientIsNotRefusedAgain) {
  Rig rig = limit("rate: 1/2s");
  expect_timeline(rig, {
                           {"the first call ever", 0ms, one, "ok by it, 0 of 1, retry 0, reset 2000, wait 0"},
                           {"too early", 500ms, one, "limited by it, 0 of 1, retry 1500, reset 1500, wait 0"},
                           {"a tick too early rounds up", 2s - 1us, one,
                            "limited by it, 0 of 1, retry 1, reset 1, wait 0"},
                           {"on time", 2s, one, "ok by it, 0 of 1, retry 0, reset 2000, wait 0"},
                       });
}

TEST_P(Limits, ACallKeepsTheFractionRefilledSoFar) {
  Rig rig = limit("rate: 10/30s");
  for (auto time = 0s; time <= 10s; ++time) {
    rig.at(time);
    EXPECT_TRUE(rig.ask(one)) << time.count();
  }
  EXPECT_EQ(rig.ask(costing(0)).remaining, 2);
}

TEST_P(Limits, ABucketDoesNotDriftOnARateThatIsNoWholeNumberOfMicroseconds) {
  Rig rig = limit("rate: 7/ms, burst: 1000");
  int admitted = 0;
  for (auto time = 0us; time <= 30'000us; time += 100us) {
    rig.at(time);
    admitted += rig.count(one, time == 0us ? 1000 : 2);
  }
  EXPECT_EQ(admitted, 1000 + (7 * 30));
}

TEST_P(Limits, EachAlgorithmAdmitsExactlyItsCountAtOneInstant) {
  for (const auto& [algorithm, unused] : rules::algorithm_names) {
    Rig rig = limit(fmt::format("rate: 100/10s, algorithm: {}", algorithm));
    EXPECT_EQ(rig.count(one, 1000), 100) << algorithm;
  }
}

TEST_P(Limits, ACostThatCanNeverFitIsTooLargeAndChargesNothing) {
  for (const auto* settings :
       {"rate: 1/s, burst: 5", "rate: 5/s, max_wait: 1min", "rate: 5/s, algorithm: sliding-log"}) {
    Rig rig = limit(settings);
    expect_timeline(rig,
                    {{settings, 0s, costing(6), "too_large by it, 5 of 5, retry never, reset 0, wait 0"}});
    EXPECT_TRUE(rig.ask(costing(5))) << settings;
  }
}

TEST_P(Limits, ARateOfZeroAdmitsNothing) {
  for (const auto& [algorithm, unused] : rules::algorithm_names) {
    Rig rig = limit(fmt::format("rate: 0/s, algorithm: {}", algorithm));
    expect_timeline(rig,
                    {
                        {"the first call", 0s, one, "limited by it, 0 of 0, retry never, reset 0, wait 0"},
                        {"a look", 1h, costing(0), "limited by it, 0 of 0, retry never, reset 0, wait 0"},
                    });
  }
}

TEST_P(Limits, UnlimitedAdmitsEverythingAndNamesNoLimit) {
  Rig rig = limit("rate: unlimited, per: user");
  EXPECT_EQ(rig.ask(costing(1'000'000'000'000)), Decision{});
}

TEST_P(Limits, ValuesThatWouldJoinAlikeHaveSeparateCounters) {
  Rig rig = limit("rate: 1/h, per: [a, b]");
  for (const std::string& joint : {"_"s, ":"s, "{"s, "}"s, "\0"s, ""s, "\1\0"s}) {
    EXPECT_TRUE(rig.ask({"it", {{"a", "x" + joint + "y"}, {"b", "z"}}}));
    EXPECT_TRUE(rig.ask({"it", {{"a", "x"}, {"b", "y" + joint + "z"}}}));
    EXPECT_FALSE(rig.ask({"it", {{"b", "y" + joint + "z"}, {"a", "x"}}}));
  }
}

TEST_P(Limits, ACatchAllAndASpecificLimitCountApart) {
  Rig rig = rules(R"(
    limits: {all: {rate: 3/h, per: user}, login: {rate: 2/h, per: user, when: {path: /login}}}
    policies: {web: {limits: [all, login]}})");
  EXPECT_EQ(rig.count({"web", {{"user", "u"}, {"path", "/"}}}, 1), 1);
  EXPECT_EQ(rig.ask({"login", {{"user", "u"}, {"path", "/login"}}, 0}).remaining, 2);
  EXPECT_EQ(rig.count({"web", {{"user", "u"}, {"path", "/login"}}}, 5), 2);
}

TEST_P(Limits, ATokenBucketAdmitsWithAWaitUpToMaxWait) {
  Rig rig = limit("rate: 10/s, burst: 1, max_wait: 200ms");
  expect_timeline(rig,
                  {
                      {"the burst", 0ms, one, "ok by it, 0 of 1, retry 0, reset 100, wait 0"},
                      {"next in line", 0ms, one, "ok by it, 0 of 1, retry 0, reset 200, wait 100"},
                      {"a look has no turn", 0ms, costing(0), "ok by it, 0 of 1, retry 0, reset 200, wait 0"},
                      {"exactly max_wait", 0ms, one, "ok by it, 0 of 1, retry 0, reset 300, wait 200"},
                      {"past max_wait", 40ms, one, "limited by it, 0 of 1, retry 60, reset 260, wait 0"},
                      {"back in reach", 100ms, one, "ok by it, 0 of 1, retry 0, reset 300, wait 200"},
                  });
}

TEST_P(Limits, ALeakyBucketSpacesRequestsAndRefusesOverflowOrALongWait) {
  Rig rig = limit("rate: 10/s, burst: 4, algorithm: leaky-bucket, max_wait: 250ms");
  expect_timeline(
      rig, {
               {"nothing ahead", 0ms, costing(2), "ok by it, 2 of 4, retry 0, reset 200, wait 0"},
               {"overflow", 0ms, costing(3), "limited by it, 2 of 4, retry 100, reset 200, wait 0"},
               {"two units ahead", 0ms, one, "ok by it, 1 of 4, retry 0, reset 300, wait 200"},
               {"room, but too long a wait", 0ms, one, "limited by it, 1 of 4, retry 50, reset 300, wait 0"},
               {"exactly max_wait", 50ms, one, "ok by it, 0 of 4, retry 0, reset 350, wait 250"},
           });
}

TEST_P(Limits, AFixedWindowTurnsOverOnTheShiftedClock) {
  Rig rig = limit(R"(rate: 1/day, algorithm: fixed-window, utc_offset: "+08:00")");
  expect_timeline(rig,
                  {
                      {"23:00 in UTC+8", 15h, one, "ok by it, 0 of 1, retry 0, reset 3600000, wait 0"},
                      {"the last tick", 16h - 1us, one, "limited by it, 0 of 1, retry 1, reset 1, wait 0"},
                      {"midnight", 16h, one, "ok by it, 0 of 1, retry 0, reset 86400000, wait 0"},
                  });
}

TEST_P(Limits, AFixedWindowCanStartAtTheFirstRequest) {
  Rig rig = limit("rate: 2/s, algorithm: fixed-window, starts: first-request");
  expect_timeline(
      rig, {
               {"a look opens nothing", 100ms, costing(0), "ok by it, 2 of 2, retry 0, reset 0, wait 0"},
               {"opens", 700ms, one, "ok by it, 1 of 2, retry 0, reset 1000, wait 0"},
               {"joins", 1600ms, one, "ok by it, 0 of 2, retry 0, reset 100, wait 0"},
               {"opens again", 1700ms, one, "ok by it, 1 of 2, retry 0, reset 1000, wait 0"},
           });
}

TEST_P(Limits, ASlidingLogFreesEachUnitAPeriodAfterIt) {
  Rig rig = limit("rate: 5/s, algorithm: sliding-log");
  expect_timeline(rig,
                  {
                      {"first", 0ms, costing(2), "ok by it, 3 of 5, retry 0, reset 1000, wait 0"},
                      {"second", 300ms, costing(2), "ok by it, 1 of 5, retry 0, reset 1000, wait 0"},
                      {"third", 600ms, one, "ok by it, 0 of 5, retry 0, reset 1000, wait 0"},
                      {"needs the first two gone", 700ms, costing(3),
                       "limited by it, 0 of 5, retry 600, reset 900, wait 0"},
                      {"a tick early", 1s - 1us, one, "limited by it, 0 of 5, retry 1, reset 601, wait 0"},
                      {"a refund takes the oldest", 1s, costing(1, Action::refund),
                       "ok by it, 3 of 5, retry 0, reset 600, wait 0"},
                  });
}

TEST_P(Limits, ASlidingWindowNeverPassesItsCountYetGivesMostOfTheRate) {
  Rig rig = limit("rate: 20/s, algorithm: sliding-window");
  std::deque<std::chrono::milliseconds> last_period;
  int total = 0;
  for (auto time = 0ms; time < 40s; time += 11ms) {
    rig.at(time);
    const int admitted = rig.count(one, 3);
    total += admitted;
    last_period.insert(last_period.end(), admitted, time);
    while (!last_period.empty() && last_period.front() <= time - 1s) last_period.pop_front();
    ASSERT_LE(last_period.size(), 20U) << time.count();
  }
  EXPECT_GE(total, 20 * 40 * 95 / 100);
}

TEST_P(Limits, LooksRefundsAndCharges) {
  Rig rig = limit("rate: 5/5s");
  expect_timeline(rig,
                  {
                      {"a look takes nothing", 0s, costing(0), "ok by it, 5 of 5, retry 0, reset 0, wait 0"},
                      {"take", 0s, costing(2), "ok by it, 3 of 5, retry 0, reset 2000, wait 0"},
                      {"a refund stops at full", 0s, costing(9, Action::refund),
                       "ok by it, 5 of 5, retry 0, reset 0, wait 0"},
                      {"a charge is never refused", 0s, costing(8, Action::charge),
                       "ok by it, 0 of 5, retry 0, reset 8000, wait 0"},
                      {"a look fails as 1 would", 1s, costing(0),
                       "limited by it, 0 of 5, retry 3000, reset 7000, wait 0"},
                      {"the debt is waited out", 4s, one, "ok by it, 0 of 5, retry 0, reset 5000, wait 0"},
                  });
}

TEST_P(Limits, ARefundOfAnEarlierRequestFreesNoLaterOneEarly) {
  for (const auto* algorithm : {"sliding-log", "sliding-window"}) {
    Rig rig = limit(fmt::format("rate: 2/2s, algorithm: {}", algorithm));
    EXPECT_TRUE(rig.ask(one));
    rig.at(1800ms);
    EXPECT_TRUE(rig.ask_all({one, costing(1, Action::refund), one}).back());
    rig.at(2200ms);
    EXPECT_FALSE(rig.ask(one)) << algorithm;
  }
}

TEST_P(Limits, ARequestThatCannotWaitIsRefusedOnTheSameCounter) {
  Rig rig = limit("rate: 10/s, burst: 1, max_wait: 1s");
  const Ask hurried{.name = "it", .can_wait = false};
  const std::vector<Decision> decisions = rig.ask_all({hurried, hurried, one});
  EXPECT_TRUE(decisions[0]);
  EXPECT_EQ(decisions[1].retry_after, 100ms);
  EXPECT_EQ(decisions[2].wait, 100ms);
}

TEST_P(Limits, ADebtStopsGrowingAtAHundredYears) {
  Rig rig = limit("rate: 1/366day");
  EXPECT_EQ(rig.count(costing(1'000'000'000'000, Action::charge), 3), 3);
  EXPECT_EQ(rig.ask(one).retry_after, std::chrono::days{36600});
}

TEST_P(Limits, OnePolicyHoldsRequestsAndTokens) {
  Rig rig = rules(R"(
    limits: {requests: {rate: 3/h, cost: 1}, tokens: {rate: 1000/h, cost: tokens}}
    policies: {llm: {limits: [requests, tokens]}})");
  EXPECT_TRUE(rig.ask({"llm", {{"tokens", "900"}}, 50}));
  EXPECT_EQ(rig.ask({"llm", {{"tokens", "101"}}}).by, "tokens");
  EXPECT_EQ(rig.ask({"llm", {}, 0}).remaining, 2);
  EXPECT_EQ(rig.count({"llm", {{"tokens", "0"}}}, 5), 2);
  EXPECT_EQ(rig.ask({"tokens", {}, 0}).remaining, 100);

  EXPECT_EQ(rig.ask({"llm", {{"tokens", "30"}}, 0, Action::refund}).remaining, 0) << "cost 0 spares requests";
  EXPECT_EQ(rig.ask({"tokens", {}, 0}).remaining, 130);
}

constexpr const char* user_and_site = R"(
  limits: {user: {rate: 2/h, per: user}, site: {rate: 10/h}}
  policies: {buy: {limits: [site, user]}})";

TEST_P(Limits, ARefusalChargesNoOtherLimit) {
  Rig rig = rules(user_and_site);
  EXPECT_EQ(rig.count({"buy", {{"user", "u"}}}, 10), 2);
  EXPECT_EQ(rig.ask({"site", {}, 0}).remaining, 8);
}

TEST_P(Limits, TheDecisionDescribesTheLimitThatMatters) {
  Rig rig = rules(user_and_site);
  const Ask first{"buy", {{"user", "u"}}, 2};
  expect_timeline(
      rig,
      {
          {"the one with least left", 0s, first, "ok by user, 0 of 2, retry 0, reset 3600000, wait 0"},
          {"the second refuses", 0s, first, "limited by user, 0 of 2, retry 3600000, reset 3600000, wait 0"},
          {"spend the site", 0s, {"site", {}, 8}, "ok by site, 0 of 10, retry 0, reset 3600000, wait 0"},
          {"the slower of two", 0s, first, "limited by user, 0 of 2, retry 3600000, reset 3600000, wait 0"},
          {"the first refuses",
           0s,
           {"buy", {{"user", "v"}}},
           "limited by site, 0 of 10, retry 360000, reset 3600000, wait 0"},
      });
}

TEST_P(Limits, ARaisedLimitAppliesAtOnceToExistingKeys) {
  for (const auto* algorithm : {"token-bucket", "fixed-window", "sliding-log", "sliding-window"}) {
    Rig rig = limit(fmt::format("rate: 5/h, algorithm: {}", algorithm));
    EXPECT_EQ(rig.count(one, 3), 3);
    EXPECT_FALSE(rig.ask(costing(5)));
    rig.reload(fmt::format("limits: {{it: {{rate: 20/h, algorithm: {}}}}}", algorithm));
    EXPECT_EQ(rig.ask(costing(5)).remaining, 12) << algorithm;
  }
}

TEST_P(Limits, AChangedRateCreditsTheTimeSinceTheLastWriteAndKeepsTheFraction) {
  Rig rig = limit("rate: 1/s, burst: 10");
  EXPECT_TRUE(rig.ask(costing(9)));
  rig.at(500ms);
  EXPECT_TRUE(rig.ask(one));
  rig.reload("limits: {it: {rate: 1/10s, burst: 10}}");
  expect_timeline(rig, {
                           {"half a unit, and a tenth more", 1500ms, one,
                            "limited by it, 0 of 10, retry 4000, reset 94000, wait 0"},
                           {"when it would have been full under the old rule", 10002ms, costing(0),
                            "ok by it, 1 of 10, retry 0, reset 85498, wait 0"},
                       });
}

TEST_P(Limits, ANewAlgorithmPerOrWindowPeriodStartsAfresh) {
  Rig rig = limit("rate: 1/h");
  const Ask ask{"it", {{"a", "x"}, {"b", "x"}}};
  const std::pair<const char*, bool> changes[] = {
      {"rate: 1/h, per: a", true},
      {"rate: 1/2h, per: a", false},
      {"rate: 1/h, per: b", true},
      {"rate: 1/h, per: [a, b]", true},
      {"rate: 1/h, per: [b, a]", false},
      {"rate: 1/h, per: b, algorithm: sliding-log", true},
      {"rate: 1/2h, per: b, algorithm: sliding-log", true},
  };
  for (const auto& [settings, afresh] : changes) {
    rig.reload(fmt::format("limits: {{it: {{{}}}}}", settings));
    EXPECT_EQ(rig.ask(ask).allowed, afresh) << settings;
  }
}

}  // namespace
}  // namespace penstock::tests
