// Slots and probes in both stores. PENSTOCK_TEST_SEEDS lengthens the random trial.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <map>
#include <random>

#include "rig.hpp"
#include "store/step.hpp"

namespace penstock::tests {
namespace {

using algorithms::Counts;
using store::Action;
using namespace std::chrono_literals;

class Slots : public testing::TestWithParam<Kind> {};
INSTANTIATE_TEST_SUITE_P(Stores, Slots, testing::Values(Kind::memory, Kind::redis),
                         [](const auto& row) { return row.param == Kind::memory ? "memory" : "redis"; });

Ask by(store::TicketId ticket, std::string name, Action action = Action::take) {
  return {.name = std::move(name), .attributes = {{"user", "a"}}, .action = action, .ticket = ticket};
}

TEST_P(Slots, ReturnAfterTheirTtlThoughOthersKeepCalling) {
  Rig rig{GetParam(), "limits: {db: {concurrency: 2, ticket_ttl: 5s}}"};
  EXPECT_EQ(rig.ask(by(1, "db")).remaining, 1);
  EXPECT_EQ(rig.ask(by(2, "db")).remaining, 0);
  for (const std::chrono::microseconds time : {1'000'000us, 4'000'000us, 4'999'999us}) {
    rig.at(time);
    const Decision refused = rig.ask(by(3, "db"));
    EXPECT_EQ(refused.reason, Reason::busy);
    EXPECT_EQ(refused.limit, 2);
    EXPECT_EQ(refused.retry_after, 100ms);
  }
  rig.at(5s);
  EXPECT_EQ(rig.ask(by(3, "db")).remaining, 1);
  EXPECT_FALSE(rig.ask(by(1, "db", Action::renew)));
}

TEST_P(Slots, AreSharedByVersionsOfTheRules) {
  Rig rig{GetParam(), "limits: {db: {concurrency: 2}}"};
  EXPECT_TRUE(rig.ask(by(1, "db")));
  rig.reload("limits: {other: {rate: 1/s}, db: {concurrency: 2, ticket_ttl: 1min, when: {user: a}}}");
  EXPECT_TRUE(rig.ask(by(2, "db")));
  EXPECT_FALSE(rig.ask(by(3, "db")));
}

TEST_P(Slots, ATicketFreesOnlyItsOwnAndOnlyOnce) {
  Rig rig{GetParam(), "limits: {db: {concurrency: 2}}"};
  rig.ask_all({by(1, "db"), by(2, "db")});
  EXPECT_FALSE(rig.ask(by(9, "db", Action::release)));
  EXPECT_TRUE(rig.ask(by(1, "db", Action::release)));
  EXPECT_FALSE(rig.ask(by(1, "db", Action::release)));
  EXPECT_TRUE(rig.ask(by(3, "db")));
  EXPECT_FALSE(rig.ask(by(4, "db")));
}

TEST_P(Slots, RenewalCountsFromNow) {
  Rig rig{GetParam(), "limits: {db: {concurrency: 1, ticket_ttl: 5s}}"};
  EXPECT_TRUE(rig.ask(by(1, "db")));
  rig.at(4s);
  EXPECT_TRUE(rig.ask(by(1, "db", Action::renew)));
  rig.at(9s - 1us);
  EXPECT_FALSE(rig.ask(by(2, "db")));
  rig.at(9s);
  EXPECT_TRUE(rig.ask(by(2, "db")));
}

TEST_P(Slots, ALeaseStartsAtTheCallersTurn) {
  Rig rig{GetParam(), R"(
    limits: {pace: {rate: 1/3s, burst: 5, algorithm: leaky-bucket}, db: {concurrency: 1, ticket_ttl: 1s}}
    policies: {both: {limits: [db, pace]}})"};
  EXPECT_TRUE(rig.ask({"pace"}));
  EXPECT_EQ(rig.ask(by(1, "both")).wait, 3s);
  rig.at(4s - 1us);
  EXPECT_FALSE(rig.ask(by(2, "db")));
  rig.at(4s);
  EXPECT_TRUE(rig.ask(by(2, "db")));
}

TEST_P(Slots, APolicyOfRatesSlotsAndAProbeIsAllOrNothing) {
  Rig rig{GetParam(), R"(
    limits: {rate: {rate: 2/h}, db: {concurrency: 2}}
    breakers: {stock: {probes: 1}}
    policies: {all: {limits: [rate, db], breaker: stock}})"};
  const auto left = [&](const char* name) { return rig.ask({.name = name, .cost = 0}).remaining; };
  EXPECT_TRUE(rig.ask(by(1, "all")));
  EXPECT_EQ(rig.ask(by(2, "all")).reason, Reason::open);
  EXPECT_TRUE(rig.ask(by(1, "stock", Action::release)));

  EXPECT_TRUE(rig.ask(by(3, "db")));
  EXPECT_EQ(rig.ask(by(4, "all")).reason, Reason::busy);
  EXPECT_EQ(left("rate"), 1);
  EXPECT_TRUE(rig.ask(by(3, "db", Action::release)));

  EXPECT_TRUE(rig.ask({"rate"}));
  EXPECT_EQ(rig.ask(by(5, "all")).reason, Reason::limited);
  EXPECT_EQ(left("db"), 1);
  EXPECT_TRUE(rig.ask(by(6, "stock")));
}

TEST_P(Slots, AnEndedProbeStaysTakenAndCountsOnce) {
  Rig rig{GetParam(), "breakers: {stock: {probes: 2}}"};
  rig.ask_all({by(1, "stock"), by(2, "stock")});
  EXPECT_EQ(store::ended_probes(rig.ask(by(1, "stock", Action::fail_probe))), (Counts{1, 1}));
  for (const Action repeat : {Action::fail_probe, Action::pass_probe, Action::release, Action::renew}) {
    const Decision answer = rig.ask(by(1, "stock", repeat));
    EXPECT_FALSE(answer);
    EXPECT_EQ(store::ended_probes(answer), (Counts{1, 1}));
  }
  rig.at(30s);
  EXPECT_TRUE(rig.ask(by(3, "stock")));
  EXPECT_FALSE(rig.ask(by(4, "stock")));
  EXPECT_EQ(store::ended_probes(rig.ask(by(3, "stock", Action::pass_probe))), (Counts{2, 1}));
}

TEST(SlotsInMemory, ThoseThatOverflowAreFreedOnceThereIsRoomAgain) {
  Rig rig{Kind::memory, "limits: {db: {concurrency: 1, per: user, ticket_ttl: 3s}}", 1};
  EXPECT_TRUE(rig.ask({.name = "db", .attributes = {{"user", "filler"}}, .ticket = 9}));
  rig.at(2s);
  EXPECT_TRUE(rig.ask(by(1, "db")).degraded);
  EXPECT_FALSE(rig.ask(by(2, "db")));
  rig.at(4s);
  EXPECT_TRUE(rig.ask(by(1, "db", Action::release)));
  rig.at(4s);
  EXPECT_EQ(rig.memory().size(), 0);
}

TEST(SlotsInRedis, KeepStoredFormatOneAndExpireWithTheLastLease) {
  Rig rig{Kind::redis, "limits: {db: {concurrency: 2, per: user}}"};
  EXPECT_TRUE(rig.ask(by(0x4847464544434241, "db")));
  // From: printf 'db\nconcurrency\n0\nuser\n\x01\x00a' | openssl sha256 -binary | head -c 12 | basenc
  // --base64url
  const std::string key = "penstock:1:00dVUXDWpULyrMYg";
  EXPECT_THAT(rig.redis().call({"ZRANGE", key, "0", "-1", "WITHSCORES"}),
              testing::ElementsAre("ABCDEFGH", "4102444830000000"));
  EXPECT_EQ(rig.redis().number({"PEXPIRETIME", key}), 4'102'444'830'000);
}

TEST(SlotsInRedis, AKeyThatIsNotOursStartsAfresh) {
  Rig rig{Kind::redis, "limits: {db: {concurrency: 1}}"};
  EXPECT_TRUE(rig.ask(by(1, "db")));
  const std::string key = rig.redis().call({"KEYS", "*"}).at(0);
  for (const std::vector<std::string>& damage :
       std::vector<std::vector<std::string>>{{"SET", key, "x"},
                                             {"SET", key, "x", "EX", "999"},
                                             {"ZADD", key, "inf", "x"},
                                             {"HSET", key, "a", "b"}}) {
    for (const bool release_first : {false, true}) {
      rig.redis().call({"DEL", key});
      rig.redis().call(damage);
      EXPECT_FALSE(release_first && rig.ask(by(1, "db", Action::release)));
      EXPECT_TRUE(rig.ask(by(2, "db"))) << damage.front();
      EXPECT_FALSE(rig.ask(by(3, "db")));
    }
  }
}

TEST(SlotsInRedis, AForbiddenCommandIsAnErrorAndFreesNoSlot) {
  Rig rig{Kind::redis, "limits: {db: {concurrency: 1, on_store_error: deny}}"};
  EXPECT_TRUE(rig.ask(by(1, "db")));
  rig.redis().call({"ACL", "SETUSER", "default", "-zremrangebyscore"});
  EXPECT_EQ(rig.ask(by(2, "db")).reason, Reason::unavailable);
  rig.redis().call({"ACL", "SETUSER", "default", "+zremrangebyscore"});
  EXPECT_EQ(rig.ask(by(3, "db")).reason, Reason::busy);
}

class SlotTraffic {
 public:
  explicit SlotTraffic(int seed) : random_(seed) {}

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }

  std::string rules() {
    return fmt::format(
        "limits: {{a: {{concurrency: {}, ticket_ttl: {}0ms, per: user}}, b: {{concurrency: {}, ticket_ttl: "
        "{}0ms}},"
        " log: {{rate: 9/100ms, algorithm: sliding-log}},"
        " pace: {{rate: {}/70ms, burst: 4, max_wait: 50ms, algorithm: {}-bucket}}}}\n"
        "breakers: {{probe: {{probes: 40, ticket_ttl: 40ms}}}}\n"
        "policies: {{ab: {{limits: [a, log, b]}}, paced: {{limits: [b, pace], breaker: probe}}}}",
        1 + below(4), 1 + below(9), 1 + below(9), 1 + below(9), 1 + below(9), leaky_ ? "leaky" : "token");
  }

  /// Tickets from the batch itself are left alone, as no caller could have them yet.
  std::vector<Ask> batch() {
    const auto issued = static_cast<std::int64_t>(next_ticket_);
    std::vector<Ask> asks(1 + below(12));
    for (Ask& ask : asks) {
      if (below(2) == 0) {
        ask = by(next_ticket_++, std::array{"a", "a", "a", "b", "ab", "paced", "probe", "pace"}.at(below(8)));
        ask.cost = below(8) == 0 ? 0 : 1;
        if (ask.name == "pace" && below(2) == 0) ask.action = Action::refund;
      } else {
        const char* name = std::array{"a", "a", "b", "probe"}.at(below(4));
        const std::array actions{Action::release, Action::renew, Action::pass_probe, Action::fail_probe};
        ask = by(issued - 1 - below(6), name, actions.at(below(name[0] == 'p' ? 4 : 2)));
      }
      ask.attributes = {{"user", std::to_string(ask.ticket % users_)}};
    }
    return asks;
  }

 private:
  std::mt19937_64 random_;
  bool leaky_ = below(2) == 0;
  /// With many, most keys are alone in their batch, which the script takes another way.
  store::TicketId users_ = below(2) == 0 ? 2 : 7;
  store::TicketId next_ticket_ = 100;
};

TEST(Differential, TheStoresAgreeOnSlotsThroughClockStepsAndReloads) {
  const char* asked = std::getenv("PENSTOCK_TEST_SEEDS");
  const int seeds = asked != nullptr ? std::stoi(asked) : 20;
  Rig redis{Kind::redis_uncached, "limits: {it: {rate: 1/s}}"};
  std::map<std::pair<Action, bool>, int> seen;
  for (int seed = 0; seed < seeds; ++seed) {
    SlotTraffic traffic{seed};
    Rig memory{Kind::memory, "limits: {it: {rate: 1/s}}", 1000};
    redis.redis().call({"FLUSHALL"});
    std::chrono::microseconds now = 1h;
    for (int moment = 0; moment < 120; ++moment) {
      now += 1ms * (traffic.below(30) - 4) + 1us * (seed % 2) * traffic.below(1000);
      const std::string rules = traffic.rules();
      for (Rig* rig : {&memory, &redis}) {
        rig->at(now);
        if (moment % 20 == 0) rig->reload(rules);
      }
      const std::vector<Ask> asks = traffic.batch();
      const std::vector<Decision> answers = memory.ask_all(asks);
      ASSERT_EQ(redis.ask_all(asks), answers) << "seed " << seed << ", moment " << moment;
      for (std::size_t i = 0; i < asks.size(); ++i) ++seen[{asks[i].action, answers[i].allowed}];
    }
  }
  for (const Action action :
       {Action::take, Action::release, Action::renew, Action::pass_probe, Action::fail_probe}) {
    EXPECT_GT((seen[{action, true}]), seeds / 2);
    EXPECT_GT((seen[{action, false}]), seeds);
  }
}

}  // namespace
}  // namespace penstock::tests
