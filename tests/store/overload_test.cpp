#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "rig.hpp"
#include "store/redis/batch.hpp"
#include "store/redis/throttle.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using store::Steady;
using store::Throttle;

/// Long, as the test needs the machine to keep time to within a fifth of it.
constexpr std::chrono::milliseconds short_timeout = 1500ms;

bool is_overload(const std::optional<Decision>& answer) {
  return answer && answer->reason == Reason::unavailable && !answer->degraded;
}

TEST(Overload, WhatWaitedTooLongForASlowRedisIsRefusedUnchargedAndIsNoOutage) {
  Rig rig{Kind::redis, "limits: {it: {rate: 5000/366day}}", 1, 3 * short_timeout};
  rig.redis().process().signal(SIGSTOP);
  std::vector<std::optional<Decision>> answers(3000);
  for (std::optional<Decision>& answer : answers) rig.begin({"it"}, answer);
  std::this_thread::sleep_for(3 * short_timeout * 3 / 4);
  rig.redis().process().signal(SIGCONT);
  rig.run_until([&] { return std::ranges::all_of(answers, &std::optional<Decision>::has_value); });

  EXPECT_EQ(std::ranges::count_if(answers, is_overload), answers.size() - Throttle::most);
  EXPECT_EQ(rig.ask({.name = "it", .cost = 0}).remaining, 5000 - Throttle::most);
}

TEST(Overload, ARequestSentLateIsAnsweredInTimeAndItsLateReplyGivesBack) {
  Rig rig{Kind::redis,
          "limits: {other: {rate: 9/h}, rate: {rate: 9/h}, slot: {concurrency: 1}}\n"
          "policies: {both: {limits: [rate, slot]}}",
          1, short_timeout};
  // A full batch leaves at once, and its reply stays unread until the loop runs.
  std::vector<std::optional<Decision>> first(store::Batch::max_weight);
  for (std::optional<Decision>& answer : first) rig.begin({.name = "other", .cost = 0}, answer);
  ASSERT_TRUE(support::eventually([&] { return rig.redis().calls("evalsha") == 1; }));

  std::optional<Decision> second;
  rig.redis().process().signal(SIGSTOP);
  const Steady::time_point asked = Steady::now();
  rig.begin({.name = "both", .ticket = 7}, second);
  std::this_thread::sleep_for(short_timeout / 2);
  rig.run_until([&] { return second.has_value(); });
  EXPECT_TRUE(is_overload(second)) << "Redis has been silent for only half the timeout";
  EXPECT_GE(Steady::now() - asked, short_timeout);

  rig.redis().process().signal(SIGCONT);
  EXPECT_EQ(rig.ask({.name = "other", .cost = 0}).remaining, 9);
  EXPECT_EQ(rig.redis().calls("zadd"), 1);
  EXPECT_EQ(rig.ask({.name = "slot", .cost = 0}).remaining, 1);
  EXPECT_EQ(rig.ask({.name = "rate", .cost = 0}).remaining, 9);
}

TEST(Overload, TheAllowanceFollowsTheWaitInRedisAndNothingElse) {
  const struct {
    const char* name;
    std::chrono::milliseconds sent, ran, heard;
    std::size_t allowance;
  } rows[] = {
      {"a call that did not wait", 10ms, 5010ms, 11ms, 1024},
      {"we were slow to read", 20ms, 5020ms, 90ms, 1024},
      {"just within patience", 100ms, 5125ms, 126ms, 1024},
      {"just past it", 200ms, 5226ms, 227ms, 512},
      {"sent before the halving", 210ms, 5240ms, 241ms, 512},
      {"sent after it", 300ms, 5330ms, 331ms, 256},
      {"a prompt one", 400ms, 5400ms, 401ms, 320},
      {"Redis's clock leaps", 500ms, 9500ms, 501ms, 371},
      {"and steps back", 600ms, 600ms, 601ms, 415},
      {"waits are seen as before", 700ms, 730ms, 731ms, 207},
      {"again", 800ms, 830ms, 831ms, 103},
      {"down to the least", 900ms, 930ms, 931ms, 64},
  };
  Throttle throttle{25ms};
  for (const auto& row : rows) {
    throttle.hear(256, Steady::time_point{row.sent}, Instant{row.ran}, Steady::time_point{row.heard});
    EXPECT_EQ(throttle.allowance(), row.allowance) << row.name;
  }
}

TEST(Overload, TheAllowanceGrowsWhenTheWayToRedisBecomesLong) {
  Throttle throttle{25ms};
  throttle.hear(1, Steady::time_point{0ms}, Instant{0ms}, Steady::time_point{1ms});
  for (auto sent = 100ms; sent < 3s; sent += 10ms)
    throttle.hear(256, Steady::time_point{sent}, Instant{sent + 35ms}, Steady::time_point{sent + 70ms});
  EXPECT_GT(throttle.allowance(), 8 * Throttle::most);
}

}  // namespace
}  // namespace penstock::tests
