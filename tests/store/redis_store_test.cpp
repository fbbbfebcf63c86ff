#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "rig.hpp"
#include "store/redis/redis_lane.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using store::Action;

Ask user(const std::string& name, std::int64_t cost = 1, Action action = Action::take) {
  return {"it", {{"user", name}}, cost, action};
}

std::string per_user(std::string_view settings) {
  return fmt::format("limits: {{it: {{per: user, {}}}}}", settings);
}

std::vector<std::string> counter_keys(Rig& rig) {
  std::vector<std::string> keys = rig.redis().call({"KEYS", "*"});
  std::erase_if(keys, [](const std::string& key) { return key.starts_with("penstock:1:call:"); });
  return keys;
}

std::string only_key(Rig& rig) {
  const std::vector<std::string> keys = counter_keys(rig);
  EXPECT_EQ(keys.size(), 1U);
  return keys.at(0);
}

std::chrono::milliseconds time_to_live(Rig& rig, std::chrono::milliseconds since_start) {
  const std::chrono::milliseconds expiry{rig.redis().number({"PEXPIRETIME", only_key(rig)})};
  return std::chrono::floor<std::chrono::milliseconds>(expiry - start.time_since_epoch()) - since_start;
}

class EachAlgorithm : public testing::TestWithParam<const char*> {
 protected:
  Rig rig{Kind::redis_uncached, per_user(fmt::format("rate: 5/min, algorithm: {}", GetParam()))};
};

INSTANTIATE_TEST_SUITE_P(RedisStore, EachAlgorithm,
                         testing::Values("token-bucket", "leaky-bucket, max_wait: 1h", "fixed-window",
                                         "sliding-log", "sliding-window"));

TEST_P(EachAlgorithm, AKeyExpiresWhenItIsFullAgainOnEveryPath) {
  auto time = 0ms;
  for (const Ask& ask : {user("a"), user("a", 2), user("a", 0), user("a", 5), user("a", 1, Action::refund),
                         user("a", 9, Action::charge), user("a")}) {
    rig.at(time += 1700ms);
    const Decision decision = rig.ask(ask);
    EXPECT_EQ(time_to_live(rig, time), decision.reset_after) << time.count();
  }
  EXPECT_TRUE(rig.ask(user("a", 99, Action::refund)));
  EXPECT_TRUE(rig.ask(user("b", 0)));
  EXPECT_FALSE(rig.ask(user("c", 6)));
  EXPECT_THAT(counter_keys(rig), testing::IsEmpty());
}

TEST_P(EachAlgorithm, AKeyThatHoldsSomethingElseStartsAfreshAndSparesItsBatch) {
  EXPECT_TRUE(rig.ask(user("victim")));
  const std::string key = only_key(rig);
  const std::vector<std::vector<std::string>> vandals = {
      {"SET", key, ""},
      {"SET", key, "12"},
      {"SET", key, "twelve bytes"},
      {"SET", key, "exactly nineteen by"},
      {"SET", key, "twenty-five bytes of text"},
      {"SET", key, std::string(25, '\0')},
      {"SET", key, "hello!\nworld"},
      {"SET", key, "hello!\x10" + std::string(6, '\0') + "\5\0\0\0\0\0"s},
      {"SET", key, "hello!\x10\1\0\0\0\0"s},
      {"HSET", key, "a", "b"},
      {"RPUSH", key, "x"},
      {"RPUSH", key, "exactly nineteen by", "exactly nineteen by"},
  };
  int neighbours = 0;
  for (const auto& vandal : vandals) {
    rig.redis().call({"DEL", key});
    rig.redis().call(vandal);
    const std::vector<Decision> batch = rig.ask_all({user("victim"), user(std::to_string(++neighbours), 2)});
    EXPECT_EQ(batch[0].remaining, 4) << vandal[0] << ' ' << vandal[2];
    EXPECT_EQ(batch[1].remaining, 3);
    EXPECT_EQ(rig.count(user("victim"), 9), 4);
    EXPECT_GT(rig.redis().number({"PTTL", key}), 0);
  }
}

TEST_P(EachAlgorithm, NoDamageToAStoredValueHarmsItsBatch) {
  std::mt19937 random{1};
  for (int round = 0; round < 300; ++round) {
    rig.redis().call({"FLUSHALL"});
    for (const auto time : {0s, 3s, 6s, 9s}) {
      rig.at(time);
      ASSERT_TRUE(rig.ask(user("victim")));
    }
    const std::string key = only_key(rig);
    const bool is_list = rig.redis().call({"TYPE", key}).at(0) == "list";
    const std::string position = std::to_string(random() % 4);
    std::string value =
        (is_list ? rig.redis().call({"LINDEX", key, position}) : rig.redis().call({"GET", key})).at(0);
    value[random() % value.size()] = static_cast<char>(random());
    if (random() % 8 == 0) value.pop_back();
    rig.redis().call(is_list ? std::vector<std::string>{"LSET", key, position, value}
                             : std::vector<std::string>{"SET", key, value, "KEEPTTL"});

    rig.at(std::chrono::seconds{9 + (random() % 60)});
    const std::vector<Decision> batch = rig.ask_all(
        {user("victim", 5), user("victim", 2, Action::refund), user("victim"), user("neighbour")});
    ASSERT_TRUE(std::ranges::none_of(batch, &Decision::degraded)) << round;
    ASSERT_EQ(batch.back().remaining, 4) << round;
    int admitted = 0;
    for (int i = 0; i < 7; ++i) admitted += rig.count(user("victim"), 1);
    ASSERT_LE(admitted, 5) << round;
  }
}

TEST_P(EachAlgorithm, RequestsForOneKeyFoldIntoOneCallAndOneWrite) {
  EXPECT_EQ(rig.count(user("a"), 200), 5);
  EXPECT_EQ(rig.redis().calls("evalsha"), 1);
  EXPECT_EQ(rig.redis().calls("set") + rig.redis().calls("rpush"), 1);
}

// The names and bytes here were worked out from the description of the format, and must never change.
TEST(RedisStore, OpensWhatFormatOneStored) {
  const std::string stamp = "\x00\xc0\x03\xdd\x26\x93\x0e"s;
  const std::string minute_later = "\x00\x47\x97\xe0\x26\x93\x0e"s;
  const auto six = [](char low) { return low + std::string(5, '\0'); };
  const std::string entry = minute_later + six(10) + six(13);
  const struct {
    const char* algorithm;
    std::vector<std::string> write;
    const char* expected;
  } rows[] = {
      {"token-bucket",
       {"SET", "penstock:1:GATc65PgNEkKPBRV", stamp + "\3\0\0\0\0"s},
       "2 of 5, retry 0, reset 36000"},
      {"leaky-bucket, max_wait: 1h",
       {"SET", "penstock:1:85hVm_XIsX_O1Q0q", stamp + six(3) + six(1) + six(4)},
       "2 of 5, retry 0, reset 33000"},
      {"token-bucket",
       {"SET", "penstock:1:GATc65PgNEkKPBRV", stamp + "\7\0\0\0\0"s, "EX", "99"},
       "0 of 5, retry 36000, reset 84000"},
      {"token-bucket",
       {"SET", "penstock:1:GATc65PgNEkKPBRV", stamp + six(7) + six(1) + six(4), "EX", "99"},
       "0 of 5, retry 33000, reset 81000"},
      {"fixed-window", {"SET", "penstock:1:oxMCpiRm9PuXS2Ol", entry}, "2 of 5, retry 0, reset 60000"},
      {"sliding-window", {"SET", "penstock:1:SfM7_aG0WbH-OYTV", entry}, "2 of 5, retry 0, reset 60000"},
      {"sliding-log", {"RPUSH", "penstock:1:RQl-0OTY45ICZMcw", entry}, "2 of 5, retry 0, reset 60000"},
  };
  for (const auto& row : rows) {
    Rig rig{Kind::redis, per_user(fmt::format("rate: 5/min, algorithm: {}", row.algorithm))};
    rig.redis().call(row.write);
    EXPECT_THAT(testing::PrintToString(rig.ask(user("alice", 0))), testing::HasSubstr(row.expected))
        << row.algorithm;
  }
}

TEST(RedisStore, ALongLogCostsFewReads) {
  Rig rig{Kind::redis_uncached, per_user("rate: 2000/h, algorithm: sliding-log")};
  for (auto time = 0ms; time < 2000ms; ++time) {
    rig.at(time);
    ASSERT_TRUE(rig.ask(user("a")));
  }
  rig.redis().call({"CONFIG", "RESETSTAT"});
  EXPECT_EQ(rig.ask(user("a", 1500)).retry_after, 1h - 500ms);
  EXPECT_LE(rig.redis().calls("lindex"), 25);
}

TEST(RedisStore, ChargesCannotGrowALogPastItsBound) {
  Rig rig{Kind::redis_uncached, per_user("rate: 5/h, algorithm: sliding-log")};
  EXPECT_TRUE(rig.ask(user("a")));
  const std::string key = only_key(rig);
  rig.redis().call({"EVAL", R"(
    local expires = struct.unpack('<I7', redis.call('LINDEX', KEYS[1], 0))
    for i = 1, 99998 do redis.call('RPUSH', KEYS[1], struct.pack('<I7I6I6', expires + i, i, i + 1)) end)",
                    "1", key});
  for (const auto time : {1s, 2s, 3s}) {
    rig.at(time);
    EXPECT_TRUE(rig.ask(user("a", 1, Action::charge)));
  }
  EXPECT_EQ(rig.redis().number({"LLEN", key}), 100'000);
  EXPECT_EQ(rig.ask(user("a", 3)).retry_after, 1h) << "the last three charges expire together";
}

TEST(RedisStore, BatchesAreCappedAndWaitingIsBounded) {
  Rig rig{Kind::redis_uncached, per_user("rate: 1000000/h")};
  constexpr int bound = store::RedisLane::max_waiting;
  const std::vector<Decision> decisions = rig.ask_all(std::vector<Ask>(bound + 1, user("a")));
  EXPECT_EQ(std::ranges::count(decisions, true, &Decision::allowed), bound);
  EXPECT_EQ(decisions.back().reason, Reason::unavailable);
  EXPECT_FALSE(decisions.back().degraded);
  EXPECT_EQ(rig.incidents().count(store::Incident::overload), 1U);
  EXPECT_EQ(rig.redis().calls("evalsha"), bound / store::Batch::max_weight);
}

TEST(RedisStore, ARememberedLogIsNotTrustedBeyondWhatWasReadOfIt) {
  Rig rig{Kind::redis, per_user("rate: 40/50ms, algorithm: sliding-log")};
  for (auto time = 0ms; time < 40ms; ++time) {
    rig.at(time);
    ASSERT_TRUE(rig.ask(user("a")));
  }
  EXPECT_FALSE(rig.ask(user("a")));
  rig.at(70ms);
  EXPECT_TRUE(rig.ask(user("a", 21)));
}

class SpentKey : public testing::Test {
 protected:
  SpentKey() {
    EXPECT_TRUE(rig.ask(user("a", 8)));
    EXPECT_FALSE(rig.ask(user("a", 5)));
    rig.redis().call({"CONFIG", "RESETSTAT"});
  }

  Rig rig{Kind::redis, per_user("rate: 10/min")};
};

TEST_F(SpentKey, IsRefusedWithoutRedisForAHundredMilliseconds) {
  rig.at(100ms - 1us);
  EXPECT_EQ(rig.count(user("a", 3), 1000), 0);
  EXPECT_EQ(rig.ask(user("a", 3)).retry_after, 5901ms);
  EXPECT_EQ(rig.redis().calls("evalsha"), 0);
  rig.at(100ms);
  EXPECT_FALSE(rig.ask(user("a", 3)));
  EXPECT_EQ(rig.redis().calls("evalsha"), 1);
}

TEST_F(SpentKey, StillAdmitsACheaperRequest) {
  EXPECT_TRUE(rig.ask(user("a", 2)));
  EXPECT_EQ(rig.ask(user("a", 5)).remaining, 0);
}

TEST_F(SpentKey, IsForgottenOnARefundEvenOneStillOnItsWay) {
  EXPECT_TRUE(rig.ask_all({user("a", 3, Action::refund), user("a", 5)}).at(1));
}

TEST_F(SpentKey, IsForgottenOnAReload) {
  rig.reload(per_user("rate: 10/min"));
  rig.redis().call({"FLUSHALL"});
  EXPECT_TRUE(rig.ask(user("a", 5)));
}

}  // namespace
}  // namespace penstock::tests
