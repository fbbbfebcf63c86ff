// Queues when Redis's clock steps.
#include <atomic>
#include <chrono>
#include <future>
#include <string>

#include "shop.hpp"

namespace penstock::tests {
namespace {

class QueueClock : public testing::Test {
 protected:
  /// The script reads Redis's time only in a sum with this offset, so it cannot tell the two apart.
  void step_clock(std::chrono::microseconds step) {
    redis.call({"HINCRBY", "penstock:1:{queue:orders}:totals", "offset", std::to_string(step.count())});
  }

  support::RedisServer redis;
};

TEST_F(QueueClock, AStepBackLengthensNoRetryAndNoWaitForALimit) {
  const Shop shop{R"(
limits: {each: {rate: 1/200ms, per: user}}
policies: {it: {limits: [each], retry: {attempts: 2, backoff: 300ms}}}
queues: {orders: {policy: it}})",
                  redis};
  const std::string retried = shop.submit("flaky", {{"user", "ann"}});
  const std::string limited = shop.submit("", {{"user", "ann"}});
  const Consumer consumer = shop.orders.consume([](const Job& job) {
    return job.body == "flaky" && job.attempt == 1 ? JobResult::failed() : JobResult::done();
  });
  ASSERT_TRUE(eventually([&] { return shop.now(retried).result.has_value(); }));
  step_clock(-1h);
  EXPECT_EQ(shop.end_of(retried).state, JobState::done);
  EXPECT_EQ(shop.end_of(limited).state, JobState::done);
}

TEST_F(QueueClock, AStepBackLengthensNoLease) {
  const Shop shop{"queues: {orders: {}}", redis};
  const std::string id = shop.submit("0");
  // As a node that died leaves it, with 200 ms of its lease to go.
  const std::string key = "penstock:1:{queue:orders}:";
  std::string record = redis.call({"HGET", key + "records", id}).at(0);
  record[0] = 't';
  redis.call({"HSET", key + "records", id, record});
  redis.call({"DEL", key + "lines", key + "heads"});
  redis.call({"ZADD", key + "leased",
              std::to_string(redis.number({"HGET", key + "totals", "place"}) + 200'000), id});
  step_clock(-1h);
  const Recorder recorder{shop.orders};
  EXPECT_EQ(shop.end_of(id).state, JobState::done);
}

TEST_F(QueueClock, AStepForwardEndsNoLeaseAndAgesNoJob) {
  const Shop shop{"queues: {orders: {max_age: 10min, keep_done: 10min}}", redis};
  const std::string done = shop.submit("quick");
  const std::string running = shop.submit("slow");
  const std::string waiting = shop.submit("quick");
  std::promise<void> go;
  std::atomic<int> deliveries = 0;
  const Consumer consumer = shop.orders.consume([&, gate = go.get_future().share()](const Job& job) {
    ++deliveries;
    if (job.body == "slow") gate.wait();
    return JobResult::done();
  });
  EXPECT_TRUE(eventually([&] { return shop.now(running).state == JobState::running; }));
  step_clock(1h);
  EXPECT_TRUE(shop.orders.status(done));
  EXPECT_EQ(shop.now(running).state, JobState::running);
  EXPECT_EQ(shop.now(waiting).state, JobState::waiting);
  go.set_value();
  EXPECT_EQ(shop.end_of(waiting).state, JobState::done);
  EXPECT_EQ(deliveries, 3);
}

}  // namespace
}  // namespace penstock::tests
