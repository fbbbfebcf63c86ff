// What breakers do, in memory and across a fleet on Redis.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "engine/breakers/format.hpp"
#include "fleet.hpp"
#include "rules/load.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using enum Outcome;

/// One breaker, named `it`.
std::string breaker(std::string_view settings) { return fmt::format("breakers: {{it: {{{}}}}}\n", settings); }

/// Spreads them over the nodes, and returns how many were let through.
int calls(Fleet& fleet, int count, const Report& report, Micros apart = 0us) {
  int allowed = 0;
  for (int i = 0; i < count; ++i) {
    allowed += fleet[i].call("it", report) ? 1 : 0;
    fleet.advance(apart);
  }
  return allowed;
}

bool refuses(Fleet::Node& node, Attributes attributes = {}) { return !node.check("it", attributes, 0); }

std::size_t nodes_refusing(Fleet& fleet) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < fleet.size(); ++i) count += refuses(fleet[i]) ? 1 : 0;
  return count;
}

bool is_open(Fleet& fleet) {
  fleet.settle();
  const std::size_t refusing = nodes_refusing(fleet);
  EXPECT_THAT(refusing, testing::AnyOf(0, fleet.size()));
  return refusing > 0;
}

void trip(Fleet& fleet) {
  calls(fleet, 20, failure);
  ASSERT_TRUE(is_open(fleet));
}

void wait_until_half_open(Fleet& fleet) { fleet.advance(fleet[0].check("it").retry_after.value()); }

/// Those that are let through, unreported.
std::vector<std::string> tickets(Fleet& fleet, int count, std::string_view policy = "it") {
  std::vector<std::string> texts;
  for (int i = 0; i < count; ++i) {
    if (const Decision decision = fleet[i].check(policy)) texts.push_back(decision.ticket.detach());
  }
  return texts;
}

class Breakers : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(Stores, Breakers, testing::Values(Fleet::in_memory, 3), [](const auto& test) {
  return test.param == Fleet::in_memory ? "Memory" : "Redis";
});

TEST_P(Breakers, OpenOnEvidenceAndNotBefore) {
  // At 30%, 11 or more of 20 happen by chance 1.7% of the time, and 12 or more 0.5%.
  const struct {
    const char* settings;
    int successes;
    int failures;
    bool opens;
  } rows[] = {
      {"", 0, 19, false},
      {"", 0, 20, true},
      {"failure_rate: 30%", 9, 11, false},
      {"failure_rate: 30%", 8, 12, true},
      {"failure_rate: 30%, confidence: 95%", 9, 11, true},
      {"failure_rate: 30%, confidence: off", 15, 5, false},
      {"failure_rate: 30%, confidence: off", 14, 6, true},
      {"min_calls: 2, confidence: off", 1, 1, true},
  };
  for (const auto& row : rows) {
    Fleet fleet{breaker(row.settings), std::min<std::size_t>(GetParam(), 2)};
    calls(fleet, row.successes, success);
    calls(fleet, row.failures, failure);
    calls(fleet, 30, ignore);
    EXPECT_EQ(is_open(fleet), row.opens) << row.settings << ", " << row.failures << " failures";
  }
}

TEST_P(Breakers, ASuccessCanMakeUpTheCallsNeeded) {
  Fleet fleet{breaker(""), GetParam()};
  for (int i = 0; i < 19; ++i) fleet[0].call("it", failure);
  fleet.advance(1s);
  fleet[1].call("it", success);
  fleet.advance(500ms);
  EXPECT_TRUE(is_open(fleet));
}

TEST_P(Breakers, OldResultsAgeOut) {
  for (const auto& [pause, opens] : {std::pair{9000ms, true}, {10'000ms, false}}) {
    Fleet fleet{breaker("confidence: off"), GetParam()};
    calls(fleet, 19, failure);
    fleet.advance(pause);
    calls(fleet, 1, failure);
    EXPECT_EQ(is_open(fleet), opens);
  }
}

TEST_P(Breakers, AMillionSuccessesDoNotSlowAnOpening) {
  const auto failures_until_open = [&](int successes_before) {
    Fleet fleet{breaker(""), GetParam()};
    const rules::Breaker& it = fleet[0].engine().rules().breakers().front();
    for (int i = 0; i < successes_before; ++i) {
      fleet[0].engine().breakers().count(it, {it.name, it.sole_key}, false, fleet[0].engine().clock().now());
    }
    fleet.advance(10s);
    return calls(fleet, 400, failure, 2ms);
  };
  const int when_fresh = failures_until_open(0);
  EXPECT_LT(when_fresh, 100);
  EXPECT_EQ(failures_until_open(1'000'000), when_fresh);
}

TEST_P(Breakers, ABusyOneIgnoresABlipAndCatchesAnOutageWithinASecond) {
  Fleet fleet{breaker("failure_rate: 30%"), GetParam()};
  calls(fleet, 10'000, success, 1ms);
  EXPECT_EQ(calls(fleet, 500, failure, 1ms), 500);
  EXPECT_EQ(calls(fleet, 5000, success, 1ms), 5000);
  EXPECT_LE(calls(fleet, 2000, failure, 1ms), 1000);
  EXPECT_THAT(fleet[0].changes.at(0).reason, HasSubstr("calls in the last second failed"));
  EXPECT_FALSE(fleet[0].changes.at(0).this_node_only);
}

TEST_P(Breakers, AQuietOneOpensOnAStreakThatASuccessAnywhereBreaks) {
  Fleet fleet{breaker("window: 1s, min_calls: 6"), GetParam()};
  EXPECT_EQ(calls(fleet, 5, failure, 2s), 5);
  EXPECT_TRUE(fleet[2].call("it", success));
  fleet.advance(2s);
  EXPECT_EQ(calls(fleet, 8, failure, 2s), 6);
  EXPECT_EQ(fleet[0].changes.at(0).reason, "the last 6 calls all failed; probing in 10s");
}

TEST_P(Breakers, ASlowCallIsAFailure) {
  Fleet fleet{breaker("slow_call: 1s, min_calls: 1, confidence: off, failure_rate: 1%"), GetParam()};
  Report quick{success};
  quick.latency = 1s;
  const std::vector<std::string> held = tickets(fleet, 3);
  fleet.advance(1s);
  fleet[1].report(held[0], success);
  fleet.advance(1us);
  fleet[0].report(held[1], quick);
  EXPECT_FALSE(is_open(fleet));
  fleet[0].report(held[2], success);
  EXPECT_TRUE(is_open(fleet));
}

TEST_P(Breakers, ARefusalSaysWhenToComeBackAndChargesNothing) {
  Fleet fleet{breaker("fallback: {left: 0}") +
                  "limits: {rate: {rate: 5/h}}\npolicies: {both: {limits: rate, breaker: it}}",
              GetParam()};
  fleet[0].call("it", Report::throttled(3s));
  fleet.advance(1s);
  EXPECT_EQ(fleet[1].check("both"), (Decision{.allowed = false,
                                              .reason = Reason::open,
                                              .by = "it",
                                              .reset_after = 2s,
                                              .retry_after = 2s,
                                              .fallback = R"({"left":0})"}));
  EXPECT_EQ(fleet[1].check("both", {}, 6).reason, Reason::too_large);
  EXPECT_EQ(fleet[1].check("rate").remaining, 4);
}

TEST_P(Breakers, OnlyTheProbesGetThroughWhenItHalfOpens) {
  Fleet fleet{breaker("open_for: 1s, fallback: 7"), GetParam() == Fleet::in_memory ? Fleet::in_memory : 10};
  trip(fleet);
  std::vector<std::string> probes;
  for (int millisecond = 0; millisecond < 1200; ++millisecond) {
    if (const Decision decision = fleet[millisecond].check("it")) probes.push_back(decision.ticket.detach());
    fleet.advance(1ms);
  }
  ASSERT_EQ(probes.size(), 5);
  EXPECT_EQ(fleet[0].check("it").fallback, "7");

  for (std::size_t i = 0; i < probes.size(); ++i) {
    EXPECT_TRUE(is_open(fleet));
    fleet[i + 1].report(probes[i], i < 2 ? failure : success);
  }
  EXPECT_FALSE(is_open(fleet));
  EXPECT_THAT(fleet[7].log,
              ElementsAre(R"(breaker "it" is open: 20 of 20 calls in the window failed; probing in 1s)",
                          R"(breaker "it" is half open: it has been open for 1s)",
                          R"(breaker "it" is closed: 3 of 5 probes succeeded)"));
}

TEST_P(Breakers, FailedProbesReopenItAtOnceAndForLongerEachTime) {
  Fleet fleet{breaker("open_for: 1s, max_open_for: 5s"), GetParam()};
  const auto time_open = [&] {
    return std::chrono::ceil<std::chrono::seconds>(*fleet[0].check("it").retry_after);
  };
  trip(fleet);
  for (const auto expected : {2s, 4s, 5s, 5s}) {
    wait_until_half_open(fleet);
    EXPECT_EQ(calls(fleet, 5, failure, 100ms), 3);
    EXPECT_EQ(time_open(), expected);
  }
  wait_until_half_open(fleet);
  calls(fleet, 5, success);
  EXPECT_FALSE(is_open(fleet));
  trip(fleet);
  EXPECT_EQ(time_open(), 1s);
}

TEST_P(Breakers, AProbeThatIsRefusedIgnoredDroppedOrLostIsHandedOutAgain) {
  Fleet fleet{breaker("probes: 1, ticket_ttl: 2s") +
                  "limits: {rate: {rate: 1/h}}\npolicies: {both: {limits: rate, breaker: it}}",
              GetParam()};
  EXPECT_TRUE(fleet[0].check("rate"));
  trip(fleet);
  wait_until_half_open(fleet);
  EXPECT_EQ(fleet[0].check("both").reason, Reason::limited);
  EXPECT_TRUE(fleet[1].call("it", ignore));
  EXPECT_TRUE(fleet[2].check("it"));
  fleet.settle();

  const std::vector<std::string> lost = tickets(fleet, 2);
  ASSERT_EQ(lost.size(), 1);
  fleet.advance(2s - 1us);
  EXPECT_TRUE(refuses(fleet[1]));
  fleet.advance(1us);
  EXPECT_EQ(fleet[1].report(lost[0], failure).status, TicketStatus::lapsed);
  EXPECT_THAT(fleet[1].log.back(), HasSubstr("reported after its ticket_ttl"));
  EXPECT_TRUE(fleet[1].call("it", success));
  EXPECT_FALSE(is_open(fleet));
}

TEST_P(Breakers, AResultCountsOnlyInTheStateOfItsTicket) {
  Fleet fleet{breaker("probes: 1"), GetParam()};
  const std::vector<std::string> old = tickets(fleet, 41);
  trip(fleet);
  wait_until_half_open(fleet);
  const std::string probe = tickets(fleet, 1).at(0);
  fleet[0].report(old.back(), success);
  EXPECT_TRUE(is_open(fleet));

  fleet[0].report(probe, success);
  fleet.settle();
  for (std::size_t i = 0; i < 40; ++i) fleet[i].report(old[i], i == 0 ? Report::throttled(1min) : failure);
  EXPECT_FALSE(is_open(fleet));
}

TEST_P(Breakers, OfPausesAskedForTogetherTheLongestHolds) {
  for (const Micros apart : {0ms, 200ms}) {
    Fleet fleet{breaker(""), GetParam()};
    const std::vector<std::string> held = tickets(fleet, 3);
    const Instant longest_ends = fleet.now() + apart + 1min;
    for (const auto& [node, pause] : {std::pair{0, 1s}, {1, 60s}, {2, 2s}}) {
      fleet[node].report(held[node], Report::throttled(pause));
      fleet.advance(apart);
    }
    fleet.settle();
    for (std::size_t node = 0; node < 3; ++node)
      EXPECT_EQ(fleet[node].check("it").retry_after, longest_ends - fleet.now());
  }
}

TEST_P(Breakers, TrafficRampsUpAfterItCloses) {
  Fleet fleet{breaker("probes: 1, ramp: 4s"), GetParam()};
  EXPECT_EQ(calls(fleet, 1, Report::throttled(1s)), 1);
  fleet.advance(1s);
  calls(fleet, 1, success);
  for (const int expected : {12, 37, 62, 87, 100}) EXPECT_NEAR(calls(fleet, 100, success, 10ms), expected, 3);
}

TEST_P(Breakers, TheThresholdFallsWhileHealthyAndRisesOnAQuickReopening) {
  Fleet fleet{breaker("adapt: {min: 20%, max: 50%}, window: 1s, confidence: off, probes: 1, open_for: 1s"),
              GetParam()};
  const auto opens_within = [&](int seconds, int failures_in_20) {
    for (int i = 0; i < seconds * 100; ++i) {
      // Every node gets the same mix.
      if (!fleet[i / 20].call("it", i * failures_in_20 % 20 < failures_in_20 ? failure : success))
        return true;
      fleet.advance(10ms);
    }
    return false;
  };
  const auto close = [&] {
    fleet.advance(1500ms);
    calls(fleet, 1, success);
    fleet.settle();
  };
  EXPECT_FALSE(opens_within(15, 5)) << "25% is not healthy, so the threshold stays";
  EXPECT_FALSE(opens_within(15, 0));
  EXPECT_TRUE(opens_within(3, 5)) << "it has fallen to 20%";
  close();
  EXPECT_TRUE(opens_within(3, 5));
  close();
  trip(fleet);
  close();
  EXPECT_FALSE(opens_within(3, 5)) << "two quick reopenings have raised it to 35%";
}

TEST_P(Breakers, EachValueOfPerHasItsOwn) {
  Fleet fleet{breaker("per: host"), GetParam()};
  for (int i = 0; i < 20; ++i) fleet[i % 2].call("it", failure, {{"host", "secret.example"}});
  fleet.settle();
  EXPECT_TRUE(refuses(fleet[2], {{"host", "secret.example"}}));
  EXPECT_FALSE(refuses(fleet[2], {{"host", "b"}}));
  EXPECT_THROW(refuses(fleet[0]), RequestError);

  EXPECT_THAT(fleet[0].changes.at(0).values, ElementsAre("secret.example"));
  EXPECT_THAT(fleet[0].log,
              ElementsAre(testing::AllOf(HasSubstr(fleet[2].changes.at(0).key), Not(HasSubstr("secret"))),
                          HasSubstr(R"(missing_attribute: breaker "it" needs the attribute "host")")));
}

TEST_P(Breakers, AReloadKeepsItOpenAndCannotLeaveItHalfOpen) {
  Fleet fleet{breaker("probes: 5"), GetParam()};
  trip(fleet);
  fleet.reload(breaker("probes: 4, failure_rate: 10%"));
  EXPECT_TRUE(is_open(fleet));
  wait_until_half_open(fleet);
  calls(fleet, 3, success);
  fleet.reload(breaker("probes: 2"));
  nodes_refusing(fleet);
  EXPECT_FALSE(is_open(fleet));
}

/// Circuits are bounded shard by shard, so that filling one shard shows what filling them all would.
class OneShard {
 public:
  static constexpr std::size_t room = engine::Breakers::max_circuits / 64;

  explicit OneShard(Fleet& fleet) : fleet_(fleet) {}

  static rules::KeyId key(std::size_t number) {
    rules::KeyId id = rules::KeyId::of("", std::to_string(number));
    id.hash.back() = 0;
    return id;
  }
  /// A value of `n` whose circuit is in the shard.
  std::string value_for(std::string_view name) {
    for (int n = 0;; ++n) {
      rules::PackedValues values;
      values.add(std::to_string(n));
      if (rules::KeyId::of(rule(name).signature, values.bytes()).hash.back() == 0) return std::to_string(n);
    }
  }
  /// Opens that many circuits of `it` on the first node.
  void open(std::size_t count, Micros pause) {
    for (std::size_t n = 0; n < count; ++n)
      breakers().throttle(rule("it"), {rule("it").name, key(n)}, pause, fleet_.now());
  }
  void close(std::size_t count) {
    for (std::size_t n = 0; n < count; ++n) {
      const std::uint64_t epoch = breakers().admit(rule("it"), key(n), "", false).value().epoch;
      breakers().hear_of_probes(rule("it"), {rule("it").name, key(n), epoch, true}, {5, 0});
    }
  }

 private:
  engine::Breakers& breakers() { return fleet_[0].engine().breakers(); }
  const rules::Breaker& rule(std::string_view name) {
    return *fleet_[0].engine().rules().find(name)->breaker;
  }

  Fleet& fleet_;
};

TEST_P(Breakers, CircuitsThatOnceOpenedLeaveRoomForNewOnes) {
  Fleet fleet{"breakers: {it: {per: n}, other: {per: n}}", std::min<std::size_t>(GetParam(), 1)};
  OneShard shard{fleet};
  const auto opens = [&](std::string_view name) {
    const std::string value = shard.value_for(name);
    for (int i = 0; i < 40; ++i) fleet[0].call(name, failure, {{"n", value}});
    fleet.settle();
    return !fleet[0].check(name, {{"n", value}});
  };
  shard.open(OneShard::room, 200ms);
  const Decision unwatched = fleet[0].check("it", {{"n", shard.value_for("it")}});
  EXPECT_TRUE(unwatched.allowed && unwatched.degraded);
  EXPECT_EQ(fleet[0].engine().incidents().count(store::Incident::circuits_full), 1);
  EXPECT_TRUE(opens("other"));

  shard.close(OneShard::room);
  fleet.advance(1s);
  if (GetParam() != Fleet::in_memory) fleet.replace(0);
  EXPECT_TRUE(opens("it"));
}

TEST(BreakersInAFleet, ACircuitThatWasEvictedGoesOnFromItsRecord) {
  for (const bool throttled : {false, true}) {
    Fleet fleet{breaker("per: n, probes: 1"), 2};
    OneShard shard{fleet};
    const std::string value = shard.value_for("it");
    fleet[1].call("it", Report::throttled(100ms), {{"n", value}});
    fleet.settle();
    fleet[1].call("it", success, {{"n", value}});
    fleet.settle();
    const rules::Breaker& it = fleet[0].engine().rules().breakers().front();
    for (std::size_t n = 0; n < OneShard::room; ++n)
      fleet[0].engine().breakers().count(it, {it.name, OneShard::key(n)}, false, fleet.now());
    rules::PackedValues values;
    values.add(value);
    ASSERT_EQ(fleet[0].engine().breakers().view(it, rules::KeyId::of(it.signature, values.bytes())).reason,
              "");

    // Each node takes the other's tickets, and neither has enough failures alone.
    for (int i = 0; i < 20 && !throttled; ++i)
      fleet[i].report(fleet[i + 1].check("it", {{"n", value}}).ticket.detach(), failure);
    if (throttled) fleet[0].call("it", Report::throttled(1min), {{"n", value}});
    fleet.settle();
    EXPECT_TRUE(refuses(fleet[0], {{"n", value}}) && refuses(fleet[1], {{"n", value}})) << throttled;
  }
}

/// Returns once every node should have heard.
void reset_through(Fleet& fleet, std::size_t node, std::vector<rules::KeyId> keys = {}) {
  const engine::Notice notice{engine::Notice::Kind::breaker_reset, "it", std::move(keys),
                              fleet[node].engine().clock().now(), algorithms::max_open_time};
  EXPECT_EQ(fleet[node].change({notice.pin()}), engine::Orders::Outcome::done);
  fleet.advance(400ms);
}

TEST_P(Breakers, AResetEndsAPauseAProbingOrARampAndNoLaterOpening) {
  Fleet fleet{breaker("ramp: 1h"), GetParam()};
  for (const auto& [pause, probes] : {std::pair{86'400'000ms, 0}, {100ms, 1}, {100ms, 5}}) {
    fleet[0].call("it", Report::throttled(pause));
    fleet.settle();
    calls(fleet, probes, success);
    fleet.settle();
    reset_through(fleet, 1);
    EXPECT_EQ(tickets(fleet, 30).size(), 30) << probes;
  }
  trip(fleet);
  if (GetParam() != Fleet::in_memory) fleet.replace(2);
  EXPECT_TRUE(is_open(fleet));
}

TEST_P(Breakers, AResetIsForOneKeyOrForAll) {
  Fleet fleet{breaker("per: n"), GetParam()};
  for (const char* value : {"a", "b"}) fleet[0].call("it", Report::throttled(24h), {{"n", value}});
  fleet.settle();
  rules::PackedValues values;
  values.add("a");
  reset_through(fleet, 1,
                {rules::KeyId::of(fleet[0].engine().rules().breakers().front().signature, values.bytes())});
  EXPECT_FALSE(refuses(fleet[2], {{"n", "a"}}));
  EXPECT_TRUE(refuses(fleet[2], {{"n", "b"}}));
  reset_through(fleet, 1);
  EXPECT_FALSE(refuses(fleet[2], {{"n", "b"}}));
  EXPECT_EQ(fleet[2].changes.back().reason, "an operator reset it");
}

TEST(BreakersInAFleet, AResetEndsANodesOwnOpeningWhenThatNodeIsBack) {
  Fleet fleet{breaker(""), 2};
  fleet.kill_redis();
  fleet.settle();
  fleet[0].call("it", Report::throttled(24h));
  fleet.redis().start();
  fleet.await_redis(true);
  fleet.settle();
  ASSERT_EQ(nodes_refusing(fleet), 1);
  fleet[0].stalled_until = fleet.now() + 1h;
  reset_through(fleet, 1);
  fleet.leap(1h);
  EXPECT_FALSE(is_open(fleet));
  trip(fleet);
}

TEST(BreakersInMemory, ASlowListenerHoldsUpNoOtherCallAndHearsOfChangesInOrder) {
  std::promise<void> entered;
  std::promise<void> released;
  std::vector<BreakerPhase> heard;
  const Options options{.log = [](LogLevel /*level*/, std::string_view /*line*/) {},
                        .on_breaker_change =
                            [&](const BreakerChange& change) {
                              heard.push_back(change.to);
                              if (heard.size() > 1) return;
                              entered.set_value();
                              released.get_future().wait();
                            }};
  engine::Engine engine{rules::parse({.text = breaker("")}), options};
  const std::shared_ptr<const rules::Rulebook> book = engine.rules().shared_from_this();
  const rules::Breaker& it = book->breakers().front();
  std::jthread slow{[&] {
    engine.breakers().throttle(it, {it.name, it.sole_key}, 1h, engine.clock().now());
  }};
  entered.get_future().wait();
  const auto other = std::async(std::launch::async, [&] { engine.breakers().reset(it, {}, Instant::max()); });
  EXPECT_EQ(other.wait_for(10s), std::future_status::ready);
  released.set_value();
  other.wait();
  slow.join();
  EXPECT_THAT(heard, ElementsAre(BreakerPhase::open, BreakerPhase::closed));
}

TEST(BreakersInAFleet, AnOpeningAndARampKeepTheirLengthWhenRedisClockStepsBack) {
  Fleet fleet{breaker("probes: 1, ramp: 2s"), 2};
  fleet[0].call("it", Report::throttled(5s));
  fleet.advance(2s);
  fleet.step_redis_clock(-1h);
  fleet.advance(1s);
  fleet.replace(1);
  for (const std::size_t node : {0, 1}) EXPECT_EQ(fleet[node].check("it").retry_after, 2s);

  fleet.advance(2s);
  EXPECT_EQ(calls(fleet, 1, success), 1);
  fleet.advance(1s);
  fleet.step_redis_clock(-1h);
  fleet.advance(1s);
  fleet.replace(1);
  EXPECT_EQ(calls(fleet, 10, success), 10);
}

TEST(BreakersInAFleet, AnOpeningFromBeforeAStepThatNoNodeSawLastsItsOwnLength) {
  Fleet fleet{breaker(""), 1};
  fleet[0].call("it", Report::throttled(5s));
  fleet.settle();
  fleet.step_redis_clock(-1h);
  fleet.replace(0);
  EXPECT_EQ(fleet[0].check("it").retry_after, 5s);
}

TEST(BreakersInAFleet, ResultsAndTicketsAgesOutlastAStepOfRedisClock) {
  for (const Micros step : {-1h, 1h}) {
    Fleet fleet{breaker("slow_call: 1s, min_calls: 6, window: 1s"), 2};
    calls(fleet, 2, success);
    const std::vector<std::string> held = tickets(fleet, 20);
    fleet.settle();
    fleet.step_redis_clock(step);
    fleet.settle();
    for (const std::string& ticket : held) fleet[0].report(ticket, success);
    EXPECT_FALSE(is_open(fleet)) << "the calls were quick";
    EXPECT_EQ(calls(fleet, 8, failure, 1100ms), 6) << "a success from before the step breaks no streak";
  }
}

/// A second of traffic, in which the first node makes 500 calls and each other 25.
void skewed_second(Fleet& fleet, Outcome at_first, Outcome at_others) {
  for (int i = 0; i < 500; ++i) {
    fleet[0].call("it", at_first);
    for (std::size_t node = 1; node < fleet.size() && i % 20 == 0; ++node) fleet[node].call("it", at_others);
    fleet.advance(2ms);
  }
}

TEST(BreakersInAFleet, OneSickNodeStopsAloneAndComesBack) {
  Fleet fleet{breaker("failure_rate: 30%, open_for: 2s"), 3};
  skewed_second(fleet, success, success);
  for (int second = 0; second < 5; ++second) {
    skewed_second(fleet, failure, success);
    EXPECT_TRUE(fleet[1].changes.empty() && fleet[2].changes.empty());
  }
  EXPECT_TRUE(refuses(fleet[0]));
  EXPECT_THAT(fleet[0].log.at(0), HasSubstr("is open on this node only"));

  for (int second = 0; second < 3; ++second) skewed_second(fleet, success, success);
  EXPECT_EQ(nodes_refusing(fleet), 0);
  for (int second = 0; second < 2; ++second) skewed_second(fleet, failure, failure);
  EXPECT_EQ(nodes_refusing(fleet), 3);
  EXPECT_FALSE(fleet[0].changes.back().this_node_only);
}

TEST(BreakersInAFleet, ASickNodeThatFailsFastCannotHoldTheFleetOpen) {
  Fleet fleet{breaker("open_for: 300ms"), 3};
  fleet[1].call("it", Report::throttled(300ms));
  for (int second = 0; second < 4; ++second) skewed_second(fleet, failure, success);
  EXPECT_EQ(fleet[1].changes.back().to, BreakerPhase::closed);
  EXPECT_EQ(std::ranges::count(fleet[1].changes, BreakerPhase::closed, &BreakerChange::to), 1);
  EXPECT_TRUE(fleet[0].changes.back().this_node_only);
}

TEST(BreakersInAFleet, ABacklogOfForgottenRecordsDelaysNoOpening) {
  Fleet fleet{breaker("per: n"), 2};
  for (int n = 0; n < 100; ++n) {
    fleet[0].call("it", Report::throttled(1s), {{"n", n}});
    if (n == 98) fleet.settle();
  }
  fleet[0].call("it", success, {{"n", "healthy"}});
  fleet.settle();
  fleet.leap(store::Record::life);
  fleet.replace(0);
  fleet[0].call("it", Report::throttled(1min), {{"n", 99}});
  fleet.settle();
  EXPECT_EQ(fleet[1].check("it", {{"n", 99}}).reason, Reason::open);
  for (const std::string& key : fleet.redis().call({"KEYS", "*notes*"}))
    EXPECT_LE(fleet.redis().number({"TTL", key}), 70);
}

TEST(BreakersInAFleet, OneHealthyNodeIsNotEnoughToBlameTheOther) {
  Fleet fleet{breaker("failure_rate: 30%"), 2};
  skewed_second(fleet, failure, success);
  EXPECT_EQ(nodes_refusing(fleet), 2);
}

TEST(BreakersInAFleet, SuccessesThatAreYetToBePostedStillCount) {
  Fleet fleet{breaker(""), 3};
  for (int i = 0; i < 100; ++i) fleet[1 + i % 2].call("it", success);
  for (int i = 0; i < 200; ++i) fleet[0].call("it", failure);
  fleet.settle();
  EXPECT_EQ(nodes_refusing(fleet), 1);
}

TEST(BreakersInAFleet, ItClosesThoughTheNodeThatEndedTheLastProbeDies) {
  Fleet fleet{breaker("probes: 1"), 2};
  trip(fleet);
  wait_until_half_open(fleet);
  EXPECT_TRUE(fleet[0].call("it", success));
  fleet.replace(0);
  EXPECT_TRUE(refuses(fleet[0]));
  EXPECT_FALSE(is_open(fleet));
}

TEST(BreakersInAFleet, NodesPutBackWhatRedisLoses) {
  Fleet fleet{breaker(""), 2};
  trip(fleet);
  fleet.redis().call({"FLUSHALL"});
  fleet.redis().call({"SCRIPT", "FLUSH"});
  fleet.settle();
  fleet.replace(1);
  EXPECT_TRUE(is_open(fleet));
}

TEST(BreakersInAFleet, OldAndNewNodesAgreeOnceARecordHasBeenForgotten) {
  Fleet fleet{breaker("probes: 1"), 2};
  trip(fleet);
  wait_until_half_open(fleet);
  calls(fleet, 1, success);
  fleet.settle();
  fleet.leap(store::Record::life);
  fleet.replace(1);
  calls(fleet, 2, success, 10s);
  trip(fleet);
}

TEST(BreakersInAFleet, KeysThatAreNotOursStartAfreshAndAllOfOursExpire) {
  Fleet fleet{breaker("probes: 1"), 2};
  trip(fleet);
  for (const std::string& key : fleet.redis().call({"KEYS", "*"})) fleet.redis().call({"SET", key, "x"});
  wait_until_half_open(fleet);
  calls(fleet, 1, success);
  EXPECT_FALSE(is_open(fleet));
  trip(fleet);
  for (const std::string& key : fleet.redis().call({"KEYS", "*"}))
    EXPECT_GT(fleet.redis().number({"PTTL", key}), 0) << key;
}

TEST(BreakersInAFleet, RedisTrafficDoesNotGrowWithTheCalls) {
  Fleet fleet{breaker(""), 2};
  const auto commands_for = [&](int count) {
    const std::int64_t before = std::stoll(fleet.redis().info("total_commands_processed"));
    calls(fleet, count, success, Micros{1s} / count);
    return std::stoll(fleet.redis().info("total_commands_processed")) - before;
  };
  commands_for(100);
  EXPECT_EQ(commands_for(10'000), commands_for(100));
}

TEST(BreakersInAFleet, StoredFormatOneStillOpens) {
  using namespace std::string_view_literals;
  const auto shared = engine::SharedState::parse("\2it\3\1\x80\1\x90\3\2\5\4\3\xe0\xa7\x12\7"sv);
  ASSERT_TRUE(shared);
  EXPECT_EQ(shared->breaker, "it");
  EXPECT_EQ(shared->state, (algorithms::BreakerState{3,
                                                     true,
                                                     Instant{128us},
                                                     Instant{400us},
                                                     2,
                                                     {algorithms::Cause::probes_failed, {4, 3}},
                                                     {300'000},
                                                     Instant{7us}}));
  const auto tally = engine::tally_in("\3\x09\2\x0a\x0b\2\5\4\1\5\6\2\1\x0a\6\2"sv, 3);
  ASSERT_TRUE(tally);
  EXPECT_EQ(tally->window.total(Instant{11us}, 2us), (algorithms::Counts{6, 2}));
  EXPECT_EQ(tally->streak.last, Instant{11us});

  Fleet fleet{breaker(""), 1};
  fleet[0].call("it", Report::throttled(1s));
  fleet.settle();
  EXPECT_THAT(fleet.redis().call({"KEYS", "*{board}:[rf]e*"}),
              testing::UnorderedElementsAre("penstock:1:{board}:records", "penstock:1:{board}:feed"));
  // The start of the SHA-256 of "it\nbreaker\n0\n\n", and the low byte of the XXH3 of nothing.
  EXPECT_THAT(fleet.redis().call({"HKEYS", "penstock:1:{board}:records"}),
              ElementsAre("\x79\x38\x3a\x38\x8a\x55\x6e\x7b\xbf\xf9\xc6\xf2\xc2"sv));
}

}  // namespace
}  // namespace penstock::tests
