// Exceptions in the middle of the engine's work.
#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <future>
#include <new>
#include <optional>
#include <penstock/penstock.hpp>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "support/redis_server.hpp"

namespace {

/// How many more allocations on this thread succeed before one fails. While negative, none fails.
thread_local int allocations_until_failure = -1;

bool allocations_can_fail() {
  allocations_until_failure = 0;
  void* memory = operator new(1, std::nothrow);
  operator delete(memory);
  return std::exchange(allocations_until_failure, -1) < 0;
}

}  // namespace

// Weak, since the sanitizers have their own.
[[gnu::noinline, gnu::weak]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  if (allocations_until_failure >= 0) {
    if (allocations_until_failure-- == 0) return nullptr;
  }
  return std::malloc(size == 0 ? 1 : size);
}
[[gnu::noinline, gnu::weak]] void* operator new(std::size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}
[[gnu::noinline, gnu::weak]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline, gnu::weak]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace penstock {
namespace {

using namespace std::chrono_literals;

constexpr const char* shadowed_rules = R"(
  limits:
    real: {rate: 1000000/h}
    trial: {rate: 1/h, shadow: true}
    paced: {rate: 100/s, algorithm: leaky-bucket}
  breakers: {stock: {min_calls: 1, confidence: off, open_for: 1h}}
  policies: {it: {limits: [real, trial]}})";

class Exceptions : public testing::TestWithParam<bool> {
 protected:
  Options options() {
    if (GetParam()) redis.emplace();
    const auto fail = [this](const auto&... /*anything*/) {
      ++thrown;
      throw std::runtime_error("careless");
    };
    return {.redis = redis ? redis->url() : "",
            .store_timeout = 30s,
            .log = fail,
            .on_breaker_change = fail,
            .on_shadow_refusal = fail};
  }

  std::atomic<int> thrown = 0;
  std::optional<support::RedisServer> redis;
  Engine engine{Rules::parse(shadowed_rules), options()};
  Policy it = engine.policy("it");
};

INSTANTIATE_TEST_SUITE_P(Stores, Exceptions, testing::Bool(),
                         [](const auto& test) { return test.param ? "Redis" : "Memory"; });

TEST_P(Exceptions, FromTheOptionsCallbacksReachNoCaller) {
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(it.check());
  EXPECT_TRUE(support::eventually([&] { return thrown >= 4; }));
  const Policy stock = engine.policy("stock");
  stock.check().ticket.report(Outcome::failure);
  EXPECT_TRUE(support::eventually([&] { return stock.check({}, {.cost = 0}).reason == Reason::open; }));
  EXPECT_FALSE(it.check().degraded);
}

TEST_P(Exceptions, FromACallbackOnTheEnginesThreadStopNoOther) {
  const Policy paced = engine.policy("paced");
  // This books turns far enough ahead that the callbacks are held, on the memory store too.
  for (int i = 0; i < 30; ++i) EXPECT_TRUE(paced.check({}, {.hold = false}));
  paced.check_async({}, [](const Decision& decision) {
    if (decision.wait > 0ms) throw std::runtime_error("careless");
  });
  std::promise<Decision> next;
  paced.check_async({}, [&](const Decision& decision) { next.set_value(decision); });
  EXPECT_TRUE(next.get_future().get());
}

TEST_P(Exceptions, AFailedAllocationAnywhereInABlockingCallLeavesTheEngineUsable) {
  if (!allocations_can_fail()) GTEST_SKIP() << "a sanitizer has replaced operator new";
  const std::vector<Check> batch(3, {it});
  const std::function<void()> calls[] = {[&] { static_cast<void>(it.check()); },
                                         [&] { static_cast<void>(engine.check(batch)); }};
  for (const auto& call : calls) {
    // A call that another thread runs for this one allocates little here, so a few must pass in a row.
    for (int allocation = 0, passed = 0; passed < 10; ++allocation) {
      std::this_thread::sleep_for(2ms);
      bool threw = false;
      allocations_until_failure = allocation;
      try {
        call();
      } catch (const std::bad_alloc&) {
        threw = true;
      }
      const bool failed = std::exchange(allocations_until_failure, -1) < 0;
      passed = failed ? 0 : passed + 1;
      ASSERT_TRUE(failed || !threw);
      const Decision after = it.check();
      ASSERT_TRUE(after.allowed && !after.degraded) << "after allocation " << allocation;
    }
  }
}

}  // namespace
}  // namespace penstock
