// Limits that follow signals, on the memory store and across a fleet on Redis.
#include <gmock/gmock.h>

#include <limits>
#include <random>

#include "fleet.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const char* const stepped_rules = R"(
limits:
  site:
    rate: 100/s
    adapt: {signal: load, steps: [{below: 50%, rate: 150/s}, {below: 80%, rate: 100/s}, {rate: 50/s}]}
)";

class Signalled {
 public:
  Signalled(const std::string& yaml, std::size_t nodes, Options options = Fleet::patient())
      : fleet(yaml, nodes, std::move(options)) {}

  /// Through the last node, which does not lead.
  void push(double value, std::string_view source = "", std::string_view signal = "load") {
    ASSERT_EQ(refusal(signal, source, value), "");
  }
  std::string refusal(std::string_view signal, std::string_view source, double value) {
    engine::Engine& engine = fleet[fleet.size() - 1].engine();
    return engine.adapters().signal(signal, source, value).value_or(engine::Adapters::Refusal{}).cause;
  }
  /// Pushes it every half second.
  void hold(double value, Micros time, std::string_view signal = "load") {
    for (; time > 0s; time -= 500ms) {
      push(value, "", signal);
      fleet.advance(500ms);
    }
  }
  /// -1 if the nodes disagree.
  std::int64_t size() {
    const std::int64_t first = fleet[0].check("site", {}, 0).limit;
    for (std::size_t i = 1; i < fleet.size(); ++i) {
      if (fleet[i].check("site", {}, 0).limit != first) return -1;
    }
    return first;
  }
  /// Of a request every 2 ms.
  int admitted_in(Micros time) {
    int admitted = 0;
    for (std::size_t i = 0; time > 0s; time -= 2ms, fleet.advance(2ms))
      admitted += fleet[i++].check("site").allowed ? 1 : 0;
    return admitted;
  }

  Fleet fleet;
};

class Signals : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(On, Signals, testing::Values(Fleet::in_memory, 3),
                         [](const auto& nodes) { return nodes.param == 3 ? "Redis" : "Memory"; });

TEST(SignalsInAFleet, KeepTheirLeaderAndTheirTimesThroughAStepOfRedisClock) {
  for (const Micros step : {-1h, 1h}) {
    Signalled site{stepped_rules, 3};
    site.hold(0.9, 1s);
    site.hold(0.2, 2s);
    site.fleet.step_redis_clock(step);
    site.fleet.advance(1s);
    EXPECT_EQ(site.size(), 50);
    // Followers that took the leader for dead would each write the record in every round.
    const std::int64_t before = site.fleet.redis().calls("pexpire");
    site.fleet.advance(1s);
    EXPECT_LT(site.fleet.redis().calls("pexpire") - before, 30);
    site.hold(0.2, 2s);
    EXPECT_EQ(site.size(), 150);
  }
}

TEST_P(Signals, TightenAtOnceAndLoosenAfterSettleStraightToTheMatchingStep) {
  Signalled site{stepped_rules, GetParam()};
  EXPECT_EQ(site.size(), 100);
  site.hold(0.8, 500ms);
  EXPECT_EQ(site.size(), 50);
  site.hold(0.6, 1s);
  site.hold(0.2, 3500ms);
  EXPECT_EQ(site.size(), 50);
  site.hold(0.2, 1s);
  EXPECT_EQ(site.size(), 150);
  site.hold(0.5, 500ms);
  EXPECT_EQ(site.size(), 100);
  EXPECT_THAT(site.fleet[1].log, testing::Contains("limit \"site\" is now 50/s"));
}

TEST_P(Signals, ABucketThatShrinksUnderLoadGoesStraightOnAtItsNewRate) {
  Signalled site{stepped_rules, GetParam()};
  site.hold(0.1, 6s);
  EXPECT_NEAR(site.admitted_in(1s), 300, 2);
  site.push(0.9);
  site.admitted_in(300ms);
  EXPECT_NEAR(site.admitted_in(1s), 50, 1);
  EXPECT_NEAR(site.admitted_in(1s), 50, 1);
}

TEST_P(Signals, ANoisySignalAtAStepChangesTheLimitAtMostOnceInEachSettle) {
  for (const Micros between_values : {100ms, 1000ms}) {
    Signalled site{stepped_rules, GetParam()};
    std::mt19937_64 random{static_cast<std::uint64_t>(between_values.count())};
    std::int64_t size = 100;
    Instant changed{};
    for (int i = 0; i < 150; ++i) {
      site.push(std::uniform_real_distribution<>{0.77, 0.83}(random));
      site.fleet.advance(between_values);
      if (std::exchange(size, site.fleet[0].check("site", {}, 0).limit) == size) continue;
      EXPECT_GE(site.fleet.now() - std::exchange(changed, site.fleet.now()), 5s);
    }
    EXPECT_EQ(size, 50);
    site.hold(0.6, 5500ms);
    EXPECT_EQ(site.size(), 100) << "a clear fall waits no longer than settle";
  }
}

TEST_P(Signals, SilenceKeepsTheLowerOfTheLastAndItsOwnForFiveMinutes) {
  Signalled site{stepped_rules, GetParam()};
  site.hold(0.1, 6s);
  site.fleet.advance(14s);
  EXPECT_EQ(site.size(), 150);
  site.fleet.advance(1500ms);
  EXPECT_EQ(site.size(), 100);

  site.push(0.9);
  site.fleet.advance(16s);
  site.fleet.leap(297s);
  site.fleet.settle();
  EXPECT_EQ(site.size(), 50);
  site.fleet.advance(3s);
  EXPECT_EQ(site.size(), 100);
}

TEST_P(Signals, TheMeanOfTheLatestValuesCountsWhicheverNodeHeardThem) {
  Signalled site{stepped_rules, GetParam()};
  engine::Engine& other = site.fleet[1].engine();
  ASSERT_FALSE(other.adapters().signal("load", "db1", 0.6));
  site.fleet.settle();
  site.push(0.9, "db2");
  site.fleet.advance(500ms);
  EXPECT_EQ(site.size(), 100);
  site.push(0.8, "db1");
  site.fleet.advance(500ms);
  EXPECT_EQ(site.size(), 50);

  const engine::Standing standing = other.adapters().standings().at(0);
  EXPECT_EQ(standing.size.rate, (Rate{50, 1s}));
  EXPECT_EQ(standing.signals.at(0).sources, 2);
  EXPECT_DOUBLE_EQ(standing.signals.at(0).value.value(), 0.85);
}

TEST_P(Signals, TheTightestOfAListWins) {
  Signalled site{R"(
limits:
  site:
    concurrency: 40
    adapt:
      - {signal: load, steps: [{below: 50%, concurrency: 80}, {concurrency: 20}], settle: 1s}
      - {signal: cpu, steps: [{below: 50%, concurrency: 60}, {below: 95%, concurrency: 10}, {concurrency: 0}], settle: 1s}
)",
                 GetParam()};
  site.hold(0.1, 2s);
  EXPECT_EQ(site.size(), 40) << "cpu has not been heard";
  site.hold(0.1, 2s, "cpu");
  EXPECT_EQ(site.size(), 60);
  site.hold(0.9, 500ms);
  EXPECT_EQ(site.size(), 20);
  site.hold(0.99, 500ms, "cpu");
  EXPECT_FALSE(site.fleet[0].check("site").allowed);
}

TEST_P(Signals, ATargetIsHeldAsTheServiceChanges) {
  Signalled site{"limits: {site: {rate: 100/s, adapt: {signal: load, target: 70%, min: 50/s, max: 500/s}}}",
                 GetParam()};
  const struct {
    double capacity;
    double size;
  } rows[] = {{400, 280}, {150, 105}, {10, 50}, {5000, 500}};
  for (const auto& row : rows) {
    double load = 0.7;
    for (int i = 0; i < 56; ++i) {
      // It trails the traffic by about a second.
      load += (static_cast<double>(site.fleet[0].check("site", {}, 0).limit) / row.capacity - load) / 2;
      site.hold(load, 500ms);
    }
    EXPECT_NEAR(static_cast<double>(site.size()), row.size, row.size * 0.07) << row.capacity;
  }
}

TEST_P(Signals, OneHighValueCutsATargetOnce) {
  Signalled site{"limits: {site: {rate: 100/s, adapt: {signal: load, target: 70%, min: 5/s, max: 500/s}}}",
                 GetParam()};
  site.push(0.875);
  site.fleet.advance(500ms);
  EXPECT_EQ(site.size(), 80);
  site.fleet.advance(10s);
  EXPECT_EQ(site.size(), 80);
}

TEST_P(Signals, AReloadKeepsWhereALimitStands) {
  Signalled site{stepped_rules, GetParam()};
  site.push(0.9);
  site.fleet.advance(16s);
  site.fleet.reload(std::string{stepped_rules} + "  other: {rate: 1/s}\n");
  site.fleet.settle();
  EXPECT_EQ(site.size(), 50);
  site.fleet.reload("limits: {site: {concurrency: 7, adapt: {signal: load, target: 70%, min: 1, max: 9}}}");
  EXPECT_EQ(site.size(), 7);
}

TEST_P(Signals, OneLowValueRaisesATargetOnce) {
  Signalled site{"limits: {site: {rate: 30/s, adapt: {signal: load, target: 70%, min: 5/s, max: 900/s}}}",
                 GetParam()};
  site.push(0.1);
  site.fleet.advance(14s);
  EXPECT_EQ(site.size(), 60);
}

TEST_P(Signals, ATargetCutsFromTheSizeInForceThoughItWouldHaveAllowedMore) {
  Signalled site{R"(limits: {site: {rate: 100/s, adapt: [{signal: load, target: 50%, min: 5/s, max: 900/s},
                    {signal: other, steps: [{below: 1%, rate: 200/s}, {rate: 100/s}]}]}})",
                 GetParam()};
  site.hold(0.1, 16s);
  site.hold(1, 500ms);
  EXPECT_EQ(site.size(), 50);
}

TEST_P(Signals, AReloadThatChangesTheStepInForceAppliesIt) {
  const auto rules = [](const char* last) {
    return std::string{
               "limits: {site: {rate: 100/s, adapt: {signal: load, steps: [{below: 50%, rate: 100/s}, "
               "{rate: "} +
           last + "}]}}}";
  };
  Signalled site{rules("0/s"), GetParam()};
  site.hold(0.9, 500ms);
  site.fleet.advance(16s);
  site.fleet.reload(rules("60/s"));
  site.fleet.settle();
  EXPECT_EQ(site.size(), 60);
}

TEST_P(Signals, AShrunkBucketStillHasRoomForACostThatFitsTheLimitAsWritten) {
  Signalled site{stepped_rules, GetParam()};
  site.hold(0.9, 500ms);
  EXPECT_EQ(site.fleet[0].check("site", {}, 101).reason, Reason::too_large);
  EXPECT_TRUE(site.fleet[0].check("site", {}, 100));
  EXPECT_EQ(site.fleet[0].check("site", {}, 100).retry_after, 2s);
}

TEST(SignalInput, IsRefusedWithTheCause) {
  Signalled site{stepped_rules, Fleet::in_memory};
  EXPECT_EQ(site.refusal("lode", "", 0.5), "no limit adapts to a signal \"lode\"");
  EXPECT_THAT(site.refusal("latency", "", 0.5), HasSubstr("comes from reports"));
  EXPECT_THAT(site.refusal("load", "", std::numeric_limits<double>::quiet_NaN()),
              HasSubstr("finite number, not nan"));
  EXPECT_THAT(site.refusal("load", "", -std::numeric_limits<double>::infinity()), HasSubstr("not -inf"));
  EXPECT_THAT(site.refusal("load", std::string(257, 'x'), 0.9), HasSubstr("at most 256 bytes"));
  EXPECT_EQ(site.size(), 100);

  for (int i = 0; i < 1024; ++i) site.push(std::numeric_limits<double>::max(), std::to_string(i));
  EXPECT_THAT(site.refusal("load", "one more", 0.5), HasSubstr("1024 sources"));
  EXPECT_EQ(site.size(), 50);
  site.fleet.advance(16s);
  site.push(0.5, "one more");
}

TEST(SignalsInMemory, ALimitThatNobodyAsksAboutMovesAllTheSame) {
  Signalled site{stepped_rules, Fleet::in_memory};
  site.hold(0.9, 1s);
  site.push(0.1);
  site.fleet.advance(1min);
  EXPECT_EQ(site.size(), 100) << "it loosened, and then the signal fell silent";
}

TEST(SignalsInMemory, AnUnlimitedLimitCanStepDownAndBack) {
  Signalled site{
      "limits: {site: {rate: unlimited, adapt: {signal: load, steps: [{below: 80%, rate: unlimited}, "
      "{rate: 10/s, burst: 1}]}}}",
      Fleet::in_memory};
  EXPECT_EQ(site.admitted_in(1s), 500);
  site.push(0.9);
  EXPECT_EQ(site.admitted_in(1s), 10);
  site.hold(0.1, 6s);
  EXPECT_EQ(site.admitted_in(1s), 500);
}

TEST(SignalsInAFleet, ALimitTightensWithinASecondOfItsLeadersDeath) {
  Signalled site{stepped_rules, 3};
  site.hold(0.6, 1s);
  site.fleet[0].stalled_until = site.fleet.now() + 2s;
  site.push(0.9);
  site.fleet.advance(950ms);
  EXPECT_EQ(site.fleet[1].check("site", {}, 0).limit, 50);
  EXPECT_EQ(site.fleet[2].check("site", {}, 0).limit, 50);
  site.fleet.advance(1500ms);
  EXPECT_EQ(site.size(), 50);
}

TEST(SignalsInAFleet, NewNodesGoOnFromWhereTheOldStood) {
  Signalled site{stepped_rules, 2};
  site.push(0.9);
  site.fleet.advance(20s);
  site.fleet.replace(0);
  site.fleet.replace(1);
  EXPECT_EQ(site.size(), 50);
  site.fleet.advance(2s);
  EXPECT_EQ(site.size(), 50);
}

TEST(SignalsInAFleet, WhileRedisIsAwayEachNodeFollowsWhatItHears) {
  Signalled site{stepped_rules, 2};
  site.hold(0.1, 6s);
  site.admitted_in(1s);
  site.fleet.kill_redis();
  site.hold(0.9, 1s);
  EXPECT_EQ(site.fleet[0].check("site", {}, 0).limit, 50) << "half of its own, as it hears nothing";
  EXPECT_EQ(site.fleet[1].check("site", {}, 0).limit, 25);
  site.fleet.redis().start();
  site.fleet.await_redis(true);
  site.fleet.advance(1s);
  EXPECT_EQ(site.size(), 50);
}

TEST(SignalsInAFleet, MoreLimitsThanOneExchangeHoldsAllMove) {
  std::string yaml = "limits:\n";
  for (int i = 0; i < 300; ++i) {
    yaml += "  l" + std::to_string(i) +
            ": {rate: 9/s, adapt: {signal: load, steps: [{below: 50%, rate: 9/s}, {rate: 3/s}]}}\n";
  }
  Signalled site{yaml, 2};
  site.push(0.9);
  site.fleet.advance(1s);
  for (const engine::Standing& standing : site.fleet[1].engine().adapters().standings())
    EXPECT_EQ(standing.size.rate.count, 3) << standing.limit.text;
}

}  // namespace
}  // namespace penstock::tests
