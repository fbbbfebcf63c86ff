#include <gtest/gtest.h>

#include <algorithm>

#include "engine/planner.hpp"
#include "rig.hpp"
#include "rules/load.hpp"
#include "store/memory/bucket_table.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;

Ask user(int number) { return {"it", {{"user", std::to_string(number)}}}; }

constexpr const char* one_an_hour = "limits: {it: {rate: 1/h, per: user}, site: {rate: 1/h}}";

TEST(MemoryStore, StoresNothingForALookOrARefusal) {
  Rig rig{Kind::memory, one_an_hour};
  EXPECT_TRUE(rig.ask({"it", {{"user", "a"}}, 0}));
  EXPECT_FALSE(rig.ask({"it", {{"user", "b"}}, 2}));
  EXPECT_EQ(rig.memory().size(), 0U);
}

TEST(MemoryStore, DropsFullCountersAsItIsUsed) {
  Instant now = start;
  store::MemoryStore memory{4000, [&] { return now; }};
  const auto book = rules::parse({.text = "limits: {it: {rate: 1/100ms, per: user}}"});
  engine::Engine planner{book, {}};
  engine::Job job;
  for (int number = 0; number < 20'000; ++number) {
    now += 1ms;
    ASSERT_FALSE(engine::make_job(planner, *book->find("it"), {.attributes = {{"user", number}}}, job));
    ASSERT_FALSE(memory.try_apply(job.plan)->degraded);
    ASSERT_LE(memory.size(), 200U);
  }
}

TEST(MemoryStore, PastItsBoundKeepsLiveCountersAndMakesNewKeysShare) {
  Rig rig{Kind::memory, one_an_hour, 100};
  for (int number = 0; number < 100; ++number) ASSERT_FALSE(rig.ask(user(number)).degraded);

  std::vector<Ask> flood;
  for (int number = 100; number < 20'000; ++number) flood.push_back(user(number));
  const std::vector<Decision> decisions = rig.ask_all(flood);
  EXPECT_TRUE(std::ranges::all_of(decisions, &Decision::degraded));
  EXPECT_LE(std::ranges::count(decisions, true, &Decision::allowed), 1024);
  EXPECT_LE(rig.memory().size(), 100U + 1024U);

  for (int number = 0; number < 100; ++number) {
    const Decision decision = rig.ask(user(number));
    ASSERT_FALSE(decision.allowed || decision.degraded) << number;
  }
  EXPECT_FALSE(rig.ask({"site"}).degraded) << "a limit without `per` always has its own counter";
}

TEST(MemoryStore, OneLimitThatFillsItLeavesTheOthersTheirCountersAndBans) {
  Rig rig{Kind::memory,
          "limits: {it: {rate: 1/h, per: user}, logins: {rate: 1/h, per: user, ban: {after: 1}}}", 100};
  for (int number = 0; number < 600; ++number) ASSERT_EQ(rig.ask(user(number)).degraded, number >= 100);
  EXPECT_EQ(rig.incidents().count(store::Incident::keys_full), 500U);
  for (int number = 0; number < 40; ++number) {
    for (const Reason expected : {Reason::ok, Reason::limited, Reason::banned}) {
      const Decision decision = rig.ask({"logins", user(number).attributes});
      ASSERT_TRUE(decision.reason == expected && !decision.degraded) << number;
    }
  }
}

TEST(MemoryStore, WhenFullFindsTheRoomThatTimeHasFreed) {
  Instant now = start;
  store::MemoryStore memory{2, [&] { return now; }};
  const auto book = rules::parse({.text = one_an_hour});
  engine::Engine planner{book, {}};
  const auto degraded = [&](int number) {
    engine::Job job;
    return engine::make_job(planner, *book->find("it"), {.attributes = {{"user", number}}}, job) ||
           memory.try_apply(job.plan)->degraded;
  };
  EXPECT_FALSE(degraded(1) || degraded(2));
  EXPECT_TRUE(degraded(3));
  now += 61min;
  EXPECT_FALSE(degraded(4));
}

TEST(BucketTable, KeepsTheLargestStatesWhole) {
  using algorithms::max_count;
  using algorithms::max_period;
  const struct {
    const char* name;
    Rate rate;
  } rows[] = {
      {"the most units", {max_count - 1, 1ms}},
      {"the most units and the finest credit", {max_count - 1, max_period - 2us}},
      {"a node's share of that", {max_count - 1, (max_period - 2us) * rules::max_nodes}},
      {"the slowest", {1, max_period}},
  };
  store::BucketTable table;
  for (const auto& [name, rate] : rows) {
    const algorithms::Bucket bucket{algorithms::BucketKind::token, rate, 1, 0us};
    const algorithms::BucketState state{
        bucket.ceiling, bucket.step - 1, -start.time_since_epoch() + Instant{}, {bucket.gain, bucket.step}, 1,
        bucket.ceiling};
    table.write(table.insert({1, 2}), state);
    EXPECT_EQ(table.read(*table.find({1, 2}), bucket, start), state) << name;
  }
  EXPECT_EQ(table.find({1, 3}), nullptr);
}

TEST(BucketTable, KeepsEachEntrysPaceWhileOthersComeAndGo) {
  store::BucketTable table;
  for (std::int64_t step = 2; step < 500; ++step) {
    const store::Fingerprint key{static_cast<std::uint64_t>(step < 5 ? step : 0), 0};
    table.write(table.insert(key), {7, 1, start, {1, step}});
  }
  for (const std::int64_t step : {2, 3, 4}) {
    const auto* entry = table.find({static_cast<std::uint64_t>(step), 0});
    EXPECT_EQ(table.read(*entry, {1, 1000}, start), (algorithms::BucketState{7, 1, start, {1, step}}));
  }
}

}  // namespace
}  // namespace penstock::tests
