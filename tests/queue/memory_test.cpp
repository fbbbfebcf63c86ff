// Queues in a Redis that has a maxmemory.
#include <fmt/core.h>

#include <atomic>
#include <string>

#include "faults/least_acl.hpp"
#include "shop.hpp"

namespace penstock::tests {
namespace {

class QueueMemory : public testing::Test {
 protected:
  static constexpr std::int64_t maxmemory = 5 << 20;

  QueueMemory() {
    add_least_user(redis);
    run_from_the_docs(redis, "ACL SETUSER penstock +zadd");
    run_from_the_docs(redis, "ACL SETUSER penstock +blpop");
  }

  static std::string rules_with(const char* limit) {
    return fmt::format(
        "limits: {{shop: {{{}}}, other: {{rate: 1000000/day, per: user, on_store_error: deny}}}}\n"
        "queues: {{orders: {{policy: shop}}}}",
        limit);
  }

  /// Gives how many jobs were accepted before the first refusal.
  std::int64_t fill_until_refused(const Shop& shop) const {
    constexpr int at_once = 100;
    std::atomic<int> accepted = 0;
    std::atomic<int> answered = 0;
    while (accepted == answered) {
      const int sent = answered + at_once;
      for (int i = 0; i < at_once; ++i) {
        shop.orders.submit_async(body, {}, [&](const Submission& submission) {
          accepted += submission ? 1 : 0;
          ++answered;
        });
      }
      EXPECT_TRUE(eventually([&] { return answered == sent; }));
      EXPECT_TRUE(shop.engine.policy("other").check({{"user", sent}}));
    }
    return accepted;
  }

  std::int64_t used_memory() { return std::stoll(redis.info("used_memory")); }

  const std::string body = std::string(500, 'x');
  support::RedisServer redis{{"--maxmemory", std::to_string(maxmemory)}};
  const std::string url = fmt::format("redis://penstock:PASSWORD@127.0.0.1:{}", redis.port());
};

TEST_F(QueueMemory, ABacklogLeavesRoomForTheLimitsAndDrains) {
  const std::string yaml = rules_with("rate: 1000000/day, on_store_error: deny");
  const Shop shop{yaml, options_for(url)};
  const std::int64_t accepted = fill_until_refused(shop);
  EXPECT_GT(accepted, 1000);
  const Submission refused = shop.orders.submit(body);
  EXPECT_EQ(refused.outcome, SubmitOutcome::full);
  EXPECT_THAT(refused.error, testing::HasSubstr("maxmemory"));
  EXPECT_EQ(Shop(yaml, options_for(url)).orders.submit(body).outcome, SubmitOutcome::full);
  EXPECT_LT(used_memory(), maxmemory - (1 << 20));

  const Recorder recorder{shop.orders};
  Operator admin{yaml, url};
  ASSERT_TRUE(eventually([&] { return admin.counts().done == accepted; }));
  EXPECT_EQ(recorder.count(), accepted);
  EXPECT_TRUE(eventually([&] { return static_cast<bool>(shop.orders.submit(body)); }));
}

TEST_F(QueueMemory, ResultsThatAreLargerThanTheirJobsDoNotFillRedis) {
  const std::string yaml = rules_with("rate: 1000000/day, on_store_error: deny");
  const Shop shop{yaml, options_for(url)};
  const std::string first = shop.submit(body);
  const std::int64_t accepted = 1 + fill_until_refused(shop);
  const Consumer consumer = shop.orders.consume_async(
      [](const Delivery& delivery) { delivery.finish({.status = 201, .body = std::string(5000, 'r')}); });
  const JobStatus status = shop.end_of(first);
  ASSERT_EQ(status.state, JobState::done);
  EXPECT_EQ(std::tie(status.result->status, status.result->body, status.result->truncated),
            std::tuple(201, "", true));
  Operator admin{yaml, url};
  ASSERT_TRUE(eventually([&] { return admin.counts().done == accepted; }));
  EXPECT_LT(used_memory(), maxmemory);
}

TEST_F(QueueMemory, InARedisThatIsOverItsMaxmemoryJobsLeaveOnThisNodesShare) {
  const Shop shop{rules_with("rate: 1000/s"), options_for(url)};
  shop.fill(50);
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_EQ(shop.orders.submit(body).outcome, SubmitOutcome::full);
  const Recorder recorder{shop.orders};
  EXPECT_TRUE(eventually([&] { return recorder.count() == 50; }));
}

TEST_F(QueueMemory, AQueueBehindAQuotaDrainsFromARedisThatIsFull) {
  const Shop shop{rules_with("rate: 5/day, per: user"), options_for(url)};
  shop.fill(500, [](int i) { return std::to_string(i); });
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  const Recorder recorder{shop.orders};
  EXPECT_TRUE(eventually([&] { return recorder.count() == 500; }));
}

TEST_F(QueueMemory, ChecksThatAreUnavailableCostNoAttemptAndFewCalls) {
  const Shop shop{rules_with("rate: 5/day, per: user, on_store_error: deny"), options_for(url)};
  shop.fill(500, [](int i) { return std::to_string(i); });
  // The limits' script needs this command, and the queue's does not.
  redis.call({"ACL", "SETUSER", "penstock", "-mget"});
  const Recorder recorder{shop.orders};
  const std::int64_t reads = redis.calls("hmget");
  std::this_thread::sleep_for(1s);
  // Each call on the queue reads a few hashes. Going round its 500 users takes thousands.
  EXPECT_LT(redis.calls("hmget") - reads, 100);
  EXPECT_EQ(recorder.count(), 0);

  redis.call({"ACL", "SETUSER", "penstock", "+mget"});
  ASSERT_TRUE(eventually([&] { return recorder.count() == 500; }));
  EXPECT_TRUE(std::ranges::is_sorted(recorder.numbers()));
  for (const Job& job : recorder.jobs()) ASSERT_EQ(job.attempt, 1);
}

}  // namespace
}  // namespace penstock::tests
