// Overrides, reserves, bans and what fair shares store, on both stores.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <penstock/errors.hpp>

#include "rig.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using store::Action;

class Features : public testing::TestWithParam<Kind> {
 protected:
  /// One limit, named `it`.
  static Rig limit(std::string_view settings) {
    return {GetParam(), fmt::format("limits: {{it: {{{}}}}}", settings)};
  }
  static std::string with_priorities(std::string_view settings) {
    return fmt::format(
        "limits: {{it: {{{}}}}}\n"
        "policies: {{low: {{limits: it, priority: low}}, critical: {{limits: it, priority: critical}}}}",
        settings);
  }
};

INSTANTIATE_TEST_SUITE_P(Stores, Features, testing::Values(Kind::memory, Kind::redis),
                         [](const auto& test) { return test.param == Kind::memory ? "Memory" : "Redis"; });

Ask from(const std::string& user, std::int64_t cost = 1) { return {"it", {{"user", user}}, cost}; }
Ask on_plan(const std::string& user, const std::string& plan) {
  return {"it", {{"user", user}, {"plan", plan}}};
}

TEST_P(Features, TheFirstOverrideThatMatchesReplacesItsSettingsAlone) {
  Rig rig = limit(R"(rate: 2/h, per: user, overrides: [
      {when: {user: "staff-*"}, rate: unlimited}, {when: {user: [eve, staff-eve]}, rate: 0/s},
      {when: {plan: pro, user: bob}, burst: 3}, {when: {plan: pro}, rate: 5/h}, {when: {user: ann}, rate: 7/h}])");
  EXPECT_EQ(rig.count(on_plan("joe", "free"), 20), 2);
  EXPECT_EQ(rig.count(from("sam"), 20), 2) << "without the attribute, it does not match";
  EXPECT_EQ(rig.count(on_plan("staff-eve", "pro"), 20), 20);
  EXPECT_EQ(rig.ask(on_plan("eve", "pro")).retry_after, std::nullopt);
  EXPECT_EQ(rig.count(on_plan("ann", "pro"), 20), 5);
  EXPECT_EQ(rig.count(on_plan("bob", "pro"), 20), 3);
  EXPECT_EQ(rig.ask(on_plan("bob", "pro")).retry_after, 30min);
  EXPECT_EQ(rig.count(on_plan("joe", "pro"), 20), 3) << "what was used carries over";
}

TEST_P(Features, AnOverrideHoldsFromItsStartUntilJustBeforeItsEnd) {
  Rig rig = limit(
      R"(rate: 0/s, overrides: {from: "2100-01-01T09:00+08:00", until: 2100-01-01 02:00:00Z, rate: 9/s})");
  expect_timeline(
      rig, {
               {"before the sale", 1h - 1us, {"it"}, "limited by it, 0 of 0, retry never, reset 0, wait 0"},
               {"its first instant", 1h, {"it"}, "ok by it, 8 of 9, retry 0, reset 112, wait 0"},
               {"its last", 2h - 1us, {"it"}, "ok by it, 8 of 9, retry 0, reset 112, wait 0"},
               {"after it", 2h, {"it"}, "limited by it, 0 of 0, retry never, reset 0, wait 0"},
           });
}

TEST_P(Features, ARampLeadsFromWhatHeldJustBeforeIt) {
  Rig rig = limit(R"(rate: 600/min, overrides: [
      {from: 2100-01-01T01:00Z, until: 2100-01-01T02:00Z, ramp: 100s, rate: 110/s},
      {from: 2100-01-01T02:00Z, ramp: 100s, rate: 10/s, burst: 50}])");
  const struct {
    std::chrono::seconds at;
    std::int64_t a_minute;
    std::int64_t burst;
  } rows[] = {{1h, 600, 600},  {1h + 25s, 2080, 476}, {1h + 100s, 6600, 110},
              {2h, 6600, 110}, {2h + 50s, 3600, 80},  {3h, 600, 50}};
  for (const auto& row : rows) {
    rig.at(row.at);
    const Decision decision = rig.ask({"it"});
    EXPECT_EQ(decision.rate.count * (1min / decision.rate.period), row.a_minute) << row.at.count();
    EXPECT_EQ(decision.limit, row.burst) << row.at.count();
  }
}

TEST_P(Features, ARampThatStartsDuringAnotherStartsFromWhereThatHasGot) {
  Rig rig = limit(R"(rate: 10/s, overrides: [
      {from: 2100-01-01T00:00:10Z, ramp: 10s, rate: 20/s}, {from: 2100-01-01T00:00Z, ramp: 100s, rate: 1010/s}])");
  rig.at(10s);
  EXPECT_EQ(rig.ask({"it"}).limit, 109);
}

TEST_P(Features, WhatWasUsedInASaleLeavesTheBucketAfterItEmptyAndNotInDebt) {
  Rig rig = limit("rate: 10/h, per: user, overrides: {until: 2100-01-01T01:00Z, rate: 50/h}");
  expect_timeline(
      rig,
      {
          {"the whole sale", 1h - 1us, from("a", 50), "ok by it, 0 of 50, retry 0, reset 3600000, wait 0"},
          {"its end", 1h, from("a"), "limited by it, 0 of 10, retry 360000, reset 3600000, wait 0"},
          {"however late a key is next seen", 90min, from("a"),
           "ok by it, 4 of 10, retry 0, reset 2160000, wait 0"},
          {"a later charge",
           90min,
           {"it", {{"user", "a"}}, 14, Action::charge},
           "ok by it, 0 of 10, retry 0, reset 7200000, wait 0"},
          {"is still a debt", 90min, from("a"),
           "limited by it, 0 of 10, retry 3960000, reset 7200000, wait 0"},
      });
}

TEST_P(Features, SlotsAndWindowsTakeOverridesToo) {
  Rig rig = limit("concurrency: 1, per: user, overrides: {when: {plan: pro}, concurrency: 3}");
  int admitted = 0;
  for (Ask ask = on_plan("ann", "pro"); ++ask.ticket < 9;) admitted += rig.ask(ask).allowed ? 1 : 0;
  EXPECT_EQ(admitted, 3);
  rig.reload(
      "limits: {it: {rate: 2/min, algorithm: sliding-log, per: user, overrides: {when: {plan: pro}, rate: "
      "4/h}}}");
  EXPECT_EQ(rig.count(on_plan("ann", "pro"), 9), 4);
  EXPECT_EQ(rig.ask(on_plan("ann", "pro")).retry_after, 1h);
}

TEST_P(Features, EachPriorityLeavesTheReservesAboveIt) {
  Rig rig = limit("rate: 1/s");
  int round = 0;
  for (const char* kind : {"rate: 11/h", "rate: 11/h, algorithm: fixed-window",
                           "rate: 11/h, algorithm: sliding-log", "rate: 11/h, algorithm: sliding-window",
                           "concurrency: 11", "rate: 10/10s, burst: 500, algorithm: leaky-bucket"}) {
    rig.at(24h * ++round);
    rig.reload(with_priorities(fmt::format("{}, reserve: {{critical: 20%, normal: 30%}}", kind)));
    store::TicketId ticket = 0;
    for (const auto& [name, share] : {std::pair{"low", 6}, {"it", 3}, {"critical", 2}}) {
      int admitted = 0;
      for (int i = 0; i < 12; ++i) admitted += rig.ask({.name = name, .ticket = ++ticket}).allowed ? 1 : 0;
      EXPECT_EQ(admitted, share) << kind << ", " << name;
    }
  }
}

TEST_P(Features, RemainingIsWhatTheCallersPriorityMayTake) {
  Rig rig{GetParam(), with_priorities("rate: 10/10s, reserve: {critical: 20%, normal: 30%}")};
  expect_timeline(
      rig, {
               {"more than low may ever take",
                0s,
                {"low", {}, 6},
                "too_large by it, 5 of 10, retry never, reset 0, wait 0"},
               {"low", 0s, {"low", {}, 4}, "ok by it, 1 of 10, retry 0, reset 4000, wait 0"},
               {"normal", 0s, {"it", {}, 3}, "ok by it, 1 of 10, retry 0, reset 7000, wait 0"},
               {"low waits for the reserves to refill",
                0s,
                {"low"},
                "limited by it, 0 of 10, retry 3000, reset 7000, wait 0"},
               {"which does not stop critical",
                0s,
                {"critical", {}, 3},
                "ok by it, 0 of 10, retry 0, reset 10000, wait 0"},
               {"a tick early", 6s - 1us, {"low"}, "limited by it, 0 of 10, retry 1, reset 4001, wait 0"},
               {"on time", 6s, {"low"}, "ok by it, 0 of 10, retry 0, reset 5000, wait 0"},
           });
}

TEST_P(Features, RefusalsBanAKeyForATimeThatCallsDoNotChange) {
  Rig rig = limit("rate: 1/10s, per: user, ban: {after: 3, within: 5s, for: 1min}");
  expect_timeline(
      rig,
      {
          {"admitted", 0s, from("a"), "ok by it, 0 of 1, retry 0, reset 10000, wait 0"},
          {"one", 1s, from("a"), "limited by it, 0 of 1, retry 9000, reset 9000, wait 0"},
          {"two", 2s, from("a"), "limited by it, 0 of 1, retry 8000, reset 8000, wait 0"},
          {"a look is no refusal", 3s, from("a", 0), "limited by it, 0 of 1, retry 7000, reset 7000, wait 0"},
          {"the first has just aged out", 6s, from("a"),
           "limited by it, 0 of 1, retry 4000, reset 4000, wait 0"},
          {"three within 5s", 7s - 1us, from("a"), "limited by it, 0 of 1, retry 60000, reset 60000, wait 0"},
          {"banned", 7s, from("a"), "banned by it, 0 of 1, retry 60000, reset 60000, wait 0"},
          {"another key", 7s, from("b"), "ok by it, 0 of 1, retry 0, reset 10000, wait 0"},
          {"with a full bucket", 30s, from("a"), "banned by it, 0 of 1, retry 37000, reset 37000, wait 0"},
          {"a look sees it", 30s, from("a", 0), "banned by it, 0 of 1, retry 37000, reset 37000, wait 0"},
          {"to its last tick", 67s - 2us, from("a"), "banned by it, 0 of 1, retry 1, reset 1, wait 0"},
          {"nothing was charged meanwhile", 67s - 1us, from("a"),
           "ok by it, 0 of 1, retry 0, reset 10000, wait 0"},
          {"nor counted", 67s, from("a"), "limited by it, 0 of 1, retry 10000, reset 10000, wait 0"},
      });
}

TEST_P(Features, RepeatBansDoubleUntilAKeyHasBeenClearForTheLongest) {
  Rig rig = limit("rate: 1/s, per: user, ban: {after: 2, for: 10s, max: 30s}");
  std::chrono::microseconds now{0};
  for (const auto& [rest, length] : {std::pair{0s, 10s}, {0s, 20s}, {29s, 30s}, {0s, 30s}, {30s, 10s}}) {
    rig.at(now += rest);
    const std::vector<Decision> decisions = rig.ask_all(std::vector(5, from("a")));
    EXPECT_EQ(decisions[2].reason, Reason::limited);
    EXPECT_EQ(decisions[3].reason, Reason::banned) << "within one batch too";
    EXPECT_EQ(decisions[4].retry_after, length);
    now += length;
  }
}

TEST_P(Features, OnlyALimitsOwnRefusalsBanAndABanChargesNoOther) {
  Rig rig{GetParam(), R"(
    limits: {it: {concurrency: 1, per: user, ban: {after: 2}}, site: {rate: 3/day}}
    policies: {both: {limits: [it, site]}})"};
  store::TicketId ticket = 0;
  const auto both = [&](const char* user) {
    return rig.ask({.name = "both", .attributes = {{"user", user}}, .ticket = ++ticket}).reason;
  };
  for (const Reason expected : {Reason::ok, Reason::busy, Reason::busy, Reason::banned})
    EXPECT_EQ(both("a"), expected);
  rig.at(1min);
  EXPECT_EQ(both("a"), Reason::banned) << "its slot has lapsed";
  EXPECT_EQ(rig.count({"site"}, 5), 2);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(both("b"), Reason::limited);
  EXPECT_TRUE(rig.ask({.name = "it", .attributes = {{"user", "b"}}, .ticket = ++ticket}));
}

TEST_P(Features, ARefundLiftsNoBan) {
  Rig rig = limit("rate: 1/h, per: user, ban: {after: 1, for: 2h}");
  EXPECT_EQ(rig.count(from("a"), 2), 1);
  EXPECT_TRUE(rig.ask({"it", {{"user", "a"}}, 1, Action::refund}));
  EXPECT_EQ(rig.ask(from("a")).reason, Reason::banned);
}

TEST_P(Features, ATenantAloneLeavesOnlyEnoughForAnotherToGetInAndThenLeavesHalf) {
  Rig rig = limit("rate: 100/h, fair_by: user");
  EXPECT_EQ(rig.count(from("greedy"), 200), 95);
  EXPECT_EQ(rig.ask(from("greedy")).retry_after, 36s);
  EXPECT_TRUE(rig.ask(from("modest")));
  rig.at(1h);
  EXPECT_EQ(rig.count(from("greedy"), 200), 50);
  EXPECT_EQ(rig.count(from("modest"), 10), 10);
  EXPECT_THROW(rig.count({"it"}, 1), RequestError);
  rig.at(3h);
  EXPECT_TRUE(rig.ask(from("greedy", 100))) << "a cost that fits the burst can still be had";
}

TEST(Bans, AKeyThatSharesAnOverflowCounterIsNeverBanned) {
  Rig rig{Kind::memory, "limits: {it: {rate: 1/h, per: user, ban: {after: 1}}}", 1};
  EXPECT_FALSE(rig.ask(from("first")).degraded);
  for (int i = 0; i < 4; ++i) {
    const Decision decision = rig.ask(from("second"));
    EXPECT_EQ(decision.reason, i == 0 ? Reason::ok : Reason::limited);
    EXPECT_TRUE(decision.degraded);
  }
}

TEST(Bans, ABannedFloodCostsRedisNothingAndEveryRefusalBeforeItCounts) {
  Rig rig{Kind::redis, "limits: {it: {rate: 1/s, per: user, ban: {after: 20}}}"};
  EXPECT_EQ(rig.count(from("a"), 1), 1);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(rig.ask(from("a")).reason, Reason::limited);
  const std::int64_t calls = rig.redis().calls("evalsha");
  for (int i = 0; i < 100; ++i) EXPECT_EQ(rig.ask(from("a")).reason, Reason::banned);
  EXPECT_EQ(rig.redis().calls("evalsha"), calls);
}

constexpr const char* guarded_rules = R"(
  limits: {it: {rate: 2/h, per: user, ban: {after: 2, within: 1s, for: 2s}}, site: {rate: 10/h, fair_by: user}}
  policies: {both: {limits: [it, site]}})";

TEST(Guards, WorkAcrossAClustersSlots) {
  Rig rig{Kind::cluster, guarded_rules};
  for (const Reason expected : {Reason::ok, Reason::ok, Reason::limited, Reason::limited, Reason::banned})
    EXPECT_EQ(rig.ask({"both", {{"user", "a"}}}).reason, expected);
  EXPECT_EQ(rig.count({"site", {{"user", "a"}}}, 9), 7);
  EXPECT_EQ(rig.count({"site", {{"user", "b"}}}, 2), 1);
}

/// Each key that is not a bucket's, with its value in hex and its time to live from the start.
std::string stored_guards(Rig& rig) {
  return rig.redis()
      .call({"EVAL", R"(
    local lines = {}
    for _, key in ipairs(redis.call('KEYS', '*')) do
      local value = redis.call('GET', key)
      local hex = value:gsub('.', function(byte) return string.format('%02x', byte:byte()) end)
      if #value ~= 25 then lines[#lines + 1] = key .. ' ' .. hex .. ' ' .. redis.call('PEXPIRETIME', key) - 4102444800000 end
    end
    table.sort(lines)
    return table.concat(lines, '\n'))",
             "0"})
      .at(0);
}

TEST(Guards, AreStoredAsFormatOneSaysAndExpireOnceTheyDoNotMatter) {
  Rig rig{Kind::redis, guarded_rules};
  EXPECT_EQ(rig.count({"both", {{"user", "a"}}}, 3), 2);
  EXPECT_EQ(stored_guards(rig),
            "penstock:1:VlXZPYLkzp85es3R 000000000000004000082b8a28930e 7200000\n"
            "penstock:1:eIKYFeGRDcZe7AZO 000000000000004000082b8a28930e" +
                std::string(32, '0') +
                "00c003dd26930e00000000000000 7200000\n"
                "penstock:1:mxHzo2qS4NtOZ9t1 0000000000000000000000000000c003dd26930e 1000");
  EXPECT_FALSE(rig.ask(from("a")));
  EXPECT_THAT(stored_guards(rig), testing::HasSubstr("mxHzo2qS4NtOZ9t1 804422dd26930e80841e000000 2000"));
}

TEST(Guards, StartAfreshOnAValueThatIsNotOurs) {
  Rig rig{Kind::redis_uncached, guarded_rules};
  for (const int size : {0, 1, 13, 15, 20, 45, 700}) {
    for (const char byte : {'\0', '\x0f', 'x', '\xff'}) {
      rig.count({"both", {{"user", "a"}}}, 3);
      rig.redis().call({"EVAL", R"(
        for _, key in ipairs(redis.call('KEYS', '*')) do
          local is_bucket = redis.call('STRLEN', key) == 25
          redis.call('DEL', key)
          if ARGV[1] == '' then redis.call('HSET', key, 'a', 'b') elseif not is_bucket then redis.call('SET', key, ARGV[1]) end
        end)",
                        "0", std::string(size, byte)});
      EXPECT_EQ(rig.count({"both", {{"user", "a"}}}, 4), 2) << size << " of " << int{byte};
      EXPECT_EQ(rig.ask(from("a")).reason, Reason::banned) << size << " of " << int{byte};
      rig.redis().call({"FLUSHALL"});
    }
  }
}

}  // namespace
}  // namespace penstock::tests
