// A job's life through the library: getting in, its attempts, and how long it is kept.
#include <fmt/core.h>

#include <csignal>
#include <functional>
#include <future>
#include <stdexcept>

#include "backend.hpp"
#include "shop.hpp"

namespace penstock::tests {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class QueueJobs : public testing::Test {
 protected:
  support::RedisServer redis;
};

TEST_F(QueueJobs, AJobWaitsRunsAndKeepsItsResult) {
  const Shop shop{"queues: {orders: {}}", redis};
  const std::string first = shop.submit(every_byte(), {{"user", 42}}, {.content_type = "a/b", .cost = 3});
  const Submission second = shop.orders.submit("");
  EXPECT_EQ(second.status.position, 2);
  EXPECT_EQ(shop.now(first).position, 1);

  std::promise<void> go;
  const Consumer consumer = shop.orders.consume([&, gate = go.get_future().share()](const Job& job) {
    gate.wait();
    return JobResult::done(
        fmt::format("{} {} {} {}", job.attribute("user"), job.content_type, job.cost, job.body));
  });
  EXPECT_TRUE(eventually([&] { return shop.now(first).state == JobState::running; }));
  EXPECT_EQ(shop.now(second.id).position, 1);
  go.set_value();
  const JobStatus end = shop.end_of(first);
  EXPECT_EQ(std::tie(end.state, end.position, end.attempts), std::tuple(JobState::done, 0, 1));
  EXPECT_EQ(end.result.value().body, "42 a/b 3 " + every_byte());
  EXPECT_EQ(shop.orders.submit("", {}, {.wait = 30s}).status.state, JobState::done);
  EXPECT_FALSE(shop.orders.status("AAAAAAAAAAAAAAAA"));
  EXPECT_FALSE(shop.orders.status("no id"));
}

TEST_F(QueueJobs, AKeyGivesTheSameJobEvenWhenAdmitIsSpentOrTheQueueIsFull) {
  const Shop shop{"limits: {door: {rate: 2/day, per: user}}\nqueues: {orders: {admit: door, max_length: 3}}",
                  redis};
  const std::string id = shop.submit("hat", {{"user", "ann"}, {"a", 1}}, {.idempotency_key = "k"});
  shop.submit("coat", {{"user", "ann"}});
  const Submission refused = shop.orders.submit("boots", {{"user", "ann"}});
  EXPECT_EQ(std::tie(refused.outcome, refused.decision.by), std::tuple(SubmitOutcome::refused, "door"));
  shop.submit("coat", {{"user", "bob"}});

  const Submission again = shop.orders.submit("hat", {{"a", 1}, {"user", "ann"}}, {.idempotency_key = "k"});
  EXPECT_EQ(std::tie(again.id, again.repeated, again.status.position), std::tuple(id, true, 1));
  EXPECT_EQ(shop.orders.submit("cap", {{"user", "ann"}, {"a", 1}}, {.idempotency_key = "k"}).outcome,
            SubmitOutcome::conflict);
  const Submission full = shop.orders.submit("boots", {{"user", "bob"}});
  EXPECT_EQ(full.outcome, SubmitOutcome::full);
  EXPECT_THAT(full.error, HasSubstr("max_length is 3"));
  EXPECT_EQ(shop.engine.policy("door").check({{"user", "bob"}}, {.cost = 0}).remaining, 1);
}

TEST_F(QueueJobs, OneKeySentManyTimesAtOnceIsOneJob) {
  const Shop shop{"queues: {orders: {}}", redis};
  std::atomic<int> fresh = 0;
  std::atomic<int> repeated = 0;
  for (int i = 0; i < 50; ++i) {
    shop.orders.submit_async("", {}, [&](const Submission& one) { ++(one.repeated ? repeated : fresh); },
                             {.idempotency_key = "k"});
  }
  EXPECT_TRUE(eventually([&] { return fresh == 1 && repeated == 49; }));
}

TEST_F(QueueJobs, BytesAreBoundedAndComeBack) {
  const Shop shop{"queues: {orders: {max_bytes: 1000}}", redis};
  const std::string body(450, 'x');
  shop.submit(body);
  const std::string last = shop.submit(body);
  EXPECT_THAT(shop.orders.submit(body).error, HasSubstr("max_bytes is 1 kB"));
  const Recorder recorder{shop.orders};
  EXPECT_EQ(shop.end_of(last).state, JobState::done);
  shop.submit(body + body);
}

TEST_F(QueueJobs, TheLargestJobsPassInSeveralCalls) {
  const Shop shop{"queues: {orders: {}}", redis};
  for (int i = 0; i < 20; ++i) shop.submit(fmt::format("{:<{}}", i, 1 << 20));
  const Recorder recorder{shop.orders};
  ASSERT_TRUE(eventually([&] { return recorder.count() == 20; }));
  EXPECT_TRUE(std::ranges::is_sorted(recorder.numbers()));
}

TEST_F(QueueJobs, SubmissionsThatWaitForRedisAreBounded) {
  std::atomic<int> unavailable = 0;
  const Shop shop{"queues: {orders: {max_bytes: 2MiB}}", redis};
  const std::string body(1 << 20, 'x');
  shop.submit(body);
  redis.process().signal(SIGSTOP);
  for (int i = 0; i < 260; ++i) {
    shop.orders.submit_async(body, {}, [&](const Submission& one) {
      unavailable += one.outcome == SubmitOutcome::unavailable ? 1 : 0;
    });
  }
  EXPECT_TRUE(eventually([&] { return unavailable == 4; }, 5s));
  redis.kill();
}

TEST_F(QueueJobs, BadRequestsNameTheirCause) {
  const std::string yaml =
      "limits: {it: {rate: 5/s, per: user}}\nqueues: {orders: {policy: it, max_bytes: 100}}";
  const Shop shop{yaml, redis};
  const auto refuses = [](const char* cause) { return ThrowsMessage<RequestError>(HasSubstr(cause)); };
  const auto submitting = [&](const std::string& body, const AttributeList& attributes,
                              SubmitOptions options) {
    return [=, &shop] { shop.submit(body, attributes, options); };
  };
  const AttributeList ann{{"user", "ann"}};
  const std::string long_text(40000, 'k');
  EXPECT_THAT(submitting("", {}, {}), refuses("the request lacks"));
  EXPECT_THAT(submitting(std::string((1 << 20) + 1, 'x'), ann, {}), refuses("at most 1 MiB"));
  EXPECT_THAT(submitting(std::string(101, 'x'), ann, {}), refuses("larger than the whole"));
  EXPECT_THAT(submitting("", ann, {.cost = 6}), refuses("can ever admit"));
  EXPECT_THAT(submitting("", ann, {.cost = 0}), refuses("at least 1"));
  EXPECT_THAT(submitting("", ann, {.content_type = "a\r\nX: b"}), refuses("printable"));
  EXPECT_THAT(submitting("", ann, {.idempotency_key = long_text}), refuses("255 bytes"));
  EXPECT_THAT(submitting("", {{"note", long_text}}, {}), refuses("32 KiB"));
  EXPECT_THAT(submitting("", {{"attempt", 2}}, {}), refuses("reserved"));
  EXPECT_THAT([&] { static_cast<void>(shop.engine.queue("order")); }, refuses("did you mean"));
  EXPECT_THAT([&] { static_cast<void>(shop.orders.deliver()); }, refuses("has no deliver_to"));
  EXPECT_THAT([&] { const Shop in_memory(yaml, Options{}); }, ThrowsMessage<Error>(HasSubstr("needs Redis")));

  const Consumer blocker = shop.orders.consume_async([&](const Delivery&) { shop.submit("", ann); });
  EXPECT_TRUE(eventually([&, id = shop.submit("", ann)] {
    return testing::Value(shop.now(id).error, HasSubstr("a blocking call cannot be made"));
  }));
}

TEST_F(QueueJobs, FailuresAreRetriedUntilSpentAndDeadJobsCanBeRedriven) {
  const std::string yaml =
      "policies: {it: {retry: {attempts: 3, backoff: 5ms}}}\nqueues: {orders: {policy: it}}";
  const Shop shop{yaml, redis};
  std::atomic<bool> mended = false;
  const Consumer consumer = shop.orders.consume([&](const Job& job) {
    if (mended || (job.body == "flaky" && job.attempt == 3)) return JobResult::done();
    if (job.body == "throws") throw std::runtime_error("no stock");
    return job.body == "bad" ? JobResult::rejected("why") : JobResult::failed();
  });
  EXPECT_EQ(shop.end_of(shop.submit("flaky")).attempts, 3);
  const std::string bad = shop.submit("bad");
  EXPECT_EQ(shop.end_of(bad).attempts, 1);
  const std::string throws = shop.submit("throws");
  EXPECT_EQ(shop.end_of(throws).error, "its attempts are spent: its consumer threw: no stock");

  Operator admin{yaml, redis.url()};
  const queue::Counts counts = admin.counts();
  EXPECT_EQ(std::tie(counts.waiting, counts.running, counts.done, counts.dead), std::tuple(0, 0, 1, 2));
  EXPECT_EQ(admin.dead(0, 1).at(0).status.result.value().body, "why");
  EXPECT_EQ(admin.dead(1, 5).at(0).id, throws);
  mended = true;
  EXPECT_EQ(admin.redrive(throws).jobs, 1);
  EXPECT_EQ(shop.end_of(throws).attempts, 1);
  EXPECT_EQ(admin.redrive(throws).jobs, 0);
  EXPECT_EQ(shop.now(bad).state, JobState::dead);
  EXPECT_EQ(admin.redrive().jobs, 1);
  EXPECT_EQ(shop.end_of(bad).state, JobState::done);
  EXPECT_EQ(admin.counts().bytes, 0);
}

TEST_F(QueueJobs, OldJobsDieAndRedriveStopsAtMaxLength) {
  Shop{"queues: {orders: {}}", redis}.fill(1500);
  Operator strict{"queues: {orders: {max_age: 1ms}}", redis.url()};
  EXPECT_TRUE(eventually([&] { return strict.counts().dead == 1500; }));
  EXPECT_EQ(strict.dead(0, 5000).size(), 1000);
  EXPECT_EQ(strict.dead(0, 1).at(0).status.error, "it waited longer than max_age");

  const std::string yaml = "queues: {orders: {max_length: 1200}}";
  Operator admin{yaml, redis.url()};
  const queue::Redriven redriven = admin.redrive();
  EXPECT_EQ(std::tie(redriven.jobs, redriven.full), std::tuple(1200, true));
  EXPECT_GT(admin.counts().oldest_waiting, 0us);
  const Shop shop{yaml, redis};
  const Recorder recorder{shop.orders};
  EXPECT_TRUE(eventually([&] { return admin.counts().done == 1200; }));
  EXPECT_EQ(recorder.count(), 1200);
}

TEST_F(QueueJobs, WhatIsNoLongerKeptLeavesNothingBehind) {
  const std::string yaml =
      "limits: {it: {rate: 1/ms, burst: 1, per: user}}\n"
      "queues: {orders: {policy: it, keep_done: 20ms, keep_dead: 20ms}}";
  const Shop shop{yaml, redis};
  shop.fill(60, [](int i) { return std::to_string(i % 3); });
  const Consumer consumer = shop.orders.consume(
      [](const Job& job) {
        return job.body.ends_with('7') ? JobResult::rejected("x") : JobResult::done("y");
      },
      8);
  EXPECT_TRUE(eventually([&] { return redis.call({"KEYS", "*queue*"}).size() == 1; }));
  EXPECT_THAT(redis.call({"HMGET", "penstock:1:{queue:orders}:totals", "bytes", "results"}),
              testing::ElementsAre("0", "0"));
}

TEST_F(QueueJobs, AConsumerThatIsSlowOrForgetsHasFailed) {
  const Shop shop{"policies: {it: {retry: {attempts: 1}}}\nqueues: {orders: {policy: it, timeout: 300ms}}",
                  redis};
  std::vector<Delivery> kept;
  const Consumer consumer = shop.orders.consume_async([&](const Delivery& delivery) {
    if (delivery.job().body == "slow") kept.push_back(delivery);
  });
  EXPECT_THAT(shop.end_of(shop.submit("slow")).error, HasSubstr("no answer in 300ms"));
  EXPECT_THAT(shop.end_of(shop.submit("lost")).error, HasSubstr("let it go unfinished"));
}

TEST_F(QueueJobs, TheNextJobStartsAsSoonAsAnOverdueHandlerLetsGo) {
  const Shop shop{"policies: {it: {retry: {attempts: 1}}}\nqueues: {orders: {policy: it, timeout: 100ms}}",
                  redis};
  const std::string slow = shop.submit("slow");
  const std::string next = shop.submit("next");
  std::promise<void> go;
  const Consumer consumer = shop.orders.consume([gate = go.get_future().share()](const Job&) {
    gate.wait();
    return JobResult::done();
  });
  EXPECT_EQ(shop.end_of(slow).state, JobState::dead);
  const auto freed = std::chrono::steady_clock::now();
  go.set_value();
  EXPECT_TRUE(shop.end_of(next).ended());
  // Unwoken, the consumer would look again a second after it reported the timeout.
  EXPECT_LT(std::chrono::steady_clock::now() - freed, 700ms);
}

TEST_F(QueueJobs, AnEngineEndsOnlyAfterCallbacksThatPassBetweenChecksAndSubmissions) {
  constexpr int rounds = 20;
  std::atomic<int> accepted = 0;
  std::function<void()> round;
  {
    const Shop shop{"limits: {it: {rate: 100/day}}\nqueues: {orders: {}}", redis};
    round = [&, it = shop.engine.policy("it"), orders = shop.orders] {
      it.check_async({}, [&, orders](const Decision&) {
        orders.submit_async("", {}, [&](const Submission& submission) {
          if (submission && ++accepted < rounds) round();
        });
      });
    };
    round();
  }
  EXPECT_EQ(accepted, rounds);
}

TEST_F(QueueJobs, ASubmissionsCallbackThatThrowsStopsNothing) {
  const Shop shop{"queues: {orders: {}}", redis};
  shop.orders.submit_async("", {}, [](const Submission&) { throw std::runtime_error("careless"); });
  EXPECT_EQ(shop.orders.submit("").status.position, 2);
}

TEST_F(QueueJobs, AJobThatNewRulesCannotCheckIsDeadAndSaysWhy) {
  Shop shop{"queues: {orders: {}}", redis};
  const std::string id = shop.submit("");
  shop.engine.reload(Rules::parse("limits: {it: {rate: 5/s, per: user}}\nqueues: {orders: {policy: it}}"));
  const Recorder recorder{shop.orders};
  EXPECT_THAT(shop.end_of(id).error, HasSubstr(R"(needs the attribute "user")"));
}

TEST_F(QueueJobs, ARedisThatWouldLoseJobsInACrashIsWarnedOf) {
  for (const std::string setting : {"no", "yes"}) {
    redis.call({"CONFIG", "SET", "appendonly", setting});
    std::atomic<bool> warned = false;
    Options options = options_for(redis.url());
    options.log = [&](LogLevel, std::string_view line) {
      warned = warned || line.find("set appendonly yes") != std::string_view::npos;
    };
    Shop{"queues: {orders: {}}", options}.submit("");
    EXPECT_EQ(warned, setting == "no");
  }
}

TEST_F(QueueJobs, AnEndpointThatCannotBeReachedCostsNoAttemptNoPlaceAndOneCheck) {
  Backend backend{[](const Post&) { return reply_with(200); }, Backend::Start::deaf};
  std::atomic<bool> failed = false;
  Options options = options_for(redis.url());
  options.log = [&](LogLevel, std::string_view line) {
    failed = failed || line.find("a delivery to") != std::string_view::npos;
  };
  const Shop shop{fmt::format("limits: {{quota: {{rate: 20/day}}}}\n"
                              "policies: {{once: {{limits: [quota], retry: {{attempts: 1}}}}}}\n"
                              "queues: {{orders: {{policy: once, max_in_flight: 1, deliver_to: '{}'}}}}",
                              backend.url()),
                  options};
  std::string last;
  for (const char* body : {"a", "b", "c"}) last = shop.submit(body);
  const Consumer deliverer = shop.orders.deliver();
  ASSERT_TRUE(eventually([&] { return failed.load(); }));
  // Long enough for any churn to show.
  const std::int64_t calls = redis.calls("evalsha");
  ASSERT_TRUE(eventually([&] { return redis.calls("evalsha") > calls + 10; }));

  backend.listen();
  EXPECT_EQ(shop.end_of(last).state, JobState::done);
  EXPECT_THAT(backend.bodies(), testing::ElementsAre("a", "b", "c"));
  EXPECT_EQ(backend.posts().at(0).header("Penstock-Attempt"), "1");
  EXPECT_EQ(shop.engine.policy("quota").check({}, {.cost = 0}).remaining, 16);
}

TEST_F(QueueJobs, AnEvictionPolicyThatCouldDropJobsIsWarnedOf) {
  for (const std::string policy : {"volatile-lru", "allkeys-lru"}) {
    redis.call({"CONFIG", "SET", "maxmemory-policy", policy});
    std::atomic<bool> warned = false;
    Options options = options_for(redis.url());
    options.log = [&](LogLevel, std::string_view line) {
      warned = warned || line.find("drop queued jobs") != std::string_view::npos;
    };
    Shop{"queues: {orders: {}}", options}.submit("");
    EXPECT_EQ(warned, policy == "allkeys-lru");
  }
}

}  // namespace
}  // namespace penstock::tests
