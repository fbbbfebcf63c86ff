// What a change of size, and a clock that steps back, do to keys that are in use.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "rig.hpp"
#include "rules/limit.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;

class Changes : public testing::TestWithParam<Kind> {
 protected:
  static std::string yaml(std::string_view settings) {
    return fmt::format("limits: {{it: {{{}}}}}", settings);
  }
  static Ask take(std::int64_t cost = 1) { return {"it", {{"user", "a"}}, cost}; }
  static Ask charge(std::int64_t cost) { return {"it", {{"user", "a"}}, cost, store::Action::charge}; }
};

INSTANTIATE_TEST_SUITE_P(Stores, Changes, testing::Values(Kind::memory, Kind::redis_uncached),
                         [](const auto& test) { return test.param == Kind::memory ? "Memory" : "Redis"; });

TEST_P(Changes, ASpentBucketIsEmptyAtWorstAndThePromisedWaitHolds) {
  const struct {
    const char* before;
    std::int64_t used;
    const char* after;
    std::chrono::milliseconds wait;
  } rows[] = {
      {"rate: 1000/min", 1000, "rate: 10/min", 6s},
      {"rate: 1000/3s", 1000, "rate: 10/h", 6min},
      {"rate: 10000/min", 9000, "rate: 100/min", 600ms},
      {"rate: 10/s, burst: 1000", 1000, "rate: 10/s", 100ms},
      {"rate: 10/s", 10, "rate: 10/h", 6min},
      {"rate: 1/s", 1, "rate: 1/h", 1h},
      {"rate: 5/s", 1, "rate: 1/h", 1h},
      {"rate: 7/s, burst: 1", 1, "rate: 1/s", 1s},
      {"rate: 7/s, burst: 1", 1, "rate: 3/s, burst: 1", 334ms},
  };
  Rig rig{GetParam(), yaml("rate: 1/s")};
  auto time = 0ms;
  for (const auto& row : rows) {
    rig.at(time += 24h * 30);
    rig.reload(yaml(row.before));
    ASSERT_TRUE(rig.ask(take(row.used)));
    rig.reload(yaml(row.after));
    EXPECT_EQ(rig.ask(take()).retry_after, row.wait) << row.before;
    rig.at(time + row.wait - 1ms);
    EXPECT_FALSE(rig.ask(take())) << row.before;
    rig.at(time + row.wait);
    EXPECT_EQ(rig.count(take(), 5), 1) << row.before;
  }
}

TEST_P(Changes, OnlyWhatWasChargedBeyondTheOldSizeStaysAsDebt) {
  Rig rig{GetParam(), yaml("rate: 1000/min")};
  ASSERT_TRUE(rig.ask(charge(1004)));
  rig.reload(yaml("rate: 10/min"));
  EXPECT_EQ(rig.ask(take()).retry_after, 30s);
  rig.reload(yaml("rate: 1000/min"));
  EXPECT_EQ(rig.ask(take()).retry_after, 300ms);
}

TEST_P(Changes, AKeyThatIsAskedUnderTwoSizesInTurnIsNotRefilled) {
  Rig rig{GetParam(), yaml("rate: 100/s, per: user, overrides: {when: {path: /search}, burst: 1}")};
  int admitted = 0;
  for (auto time = 0ms; time <= 1s; time += 20ms) {
    rig.at(time);
    admitted += rig.count({"it", {{"user", "a"}, {"path", "/search"}}}, 1) + rig.count(take(), 100);
  }
  EXPECT_EQ(admitted, 200);
}

TEST_P(Changes, AfterTheClockStepsBackASpentKeyStaysSpentAndRecoversWithinItsPeriod) {
  for (const auto& [algorithm, unused] : rules::algorithm_names) {
    Rig rig{GetParam(), yaml(fmt::format("rate: 4/32s, algorithm: {}{}", algorithm,
                                         algorithm == "leaky-bucket" ? ", max_wait: 1min" : ""))};
    rig.at(2h);
    EXPECT_EQ(rig.count(take(), 9), 4) << algorithm;
    rig.at(1h);
    EXPECT_EQ(rig.count(take(), 9), 0) << algorithm;
    rig.at(1h + 33s);
    EXPECT_EQ(rig.count(take(), 9), 4) << algorithm;
  }
}

TEST_P(Changes, AClockThatStepsBackRefusesNothingThatIsWithinTheRate) {
  Rig rig{GetParam(), yaml("rate: 100/s")};
  for (auto time = 0ms; time < 8s; time += 25ms) {
    rig.at(time < 1s ? 2h + time : 1h + time);
    ASSERT_TRUE(rig.ask(take())) << time.count();
  }
}

TEST_P(Changes, ABanLastsNoLongerForAClockThatStepsBack) {
  Rig rig{GetParam(), yaml("rate: 1/s, per: user, ban: {after: 1, for: 1min}")};
  rig.at(2h);
  EXPECT_EQ(rig.count(take(), 2), 1);
  rig.at(1h);
  EXPECT_EQ(rig.ask(take()).retry_after, 1min);
  rig.at(1h + 1min);
  EXPECT_TRUE(rig.ask(take()));
}

TEST_P(Changes, AnAllowedAnswerTellsWhenThereIsMore) {
  Rig rig{GetParam(), yaml("rate: 100/min")};
  const Decision last = rig.ask(take(100));
  EXPECT_EQ(last.refill_after, 600ms);
  EXPECT_EQ(last.reset_after, 1min);
}

TEST(RedisStore, ADeadHoldersSlotLapsesWithinALeaseOfTheClockSteppingBack) {
  Rig rig{Kind::redis, "limits: {it: {concurrency: 1, ticket_ttl: 30s}}"};
  rig.at(2h);
  EXPECT_TRUE(rig.ask({.name = "it", .ticket = 1}));
  rig.at(1h);
  EXPECT_FALSE(rig.ask({.name = "it", .ticket = 2}));
  rig.at(1h + 30s);
  EXPECT_TRUE(rig.ask({.name = "it", .ticket = 3}));
}

}  // namespace
}  // namespace penstock::tests
