#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <penstock/penstock.hpp>
#include <thread>

#include "support/redis_server.hpp"

namespace penstock {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* shop = R"(
  limits:
    user: {rate: 3/366day, per: user}
    site: {rate: 1000/366day}
    tokens: {rate: 100/366day, cost: tokens}
    paced: {rate: 5/s, algorithm: leaky-bucket}
  policies: {buy: {limits: [user, site]}})";

class Library : public testing::TestWithParam<bool> {
 protected:
  Options options() {
    if (GetParam() && !redis) redis.emplace();
    return {.redis = redis ? redis->url() : "", .store_timeout = 30s};
  }

  std::optional<support::RedisServer> redis;
  Engine engine{Rules::parse(shop), options()};
};

INSTANTIATE_TEST_SUITE_P(Stores, Library, testing::Bool(),
                         [](const auto& test) { return test.param ? "Redis" : "Memory"; });

// From memory, a blocking check of one bucket takes a shortcut that the others do not.
TEST_P(Library, EveryWayOfAskingMeetsTheSameCounterAndTheSameErrors) {
  const Policy user = engine.policy("user");
  for (const std::string& value : {std::string{}, std::string{"a"}, std::string(8192, 'a')}) {
    EXPECT_EQ(user.check({{"other", 1}, {"user", value}}).remaining, 2);
    EXPECT_EQ(engine.policy("buy").check({{"user", value}}).remaining, 1);
    EXPECT_EQ(user.check({{"user", value}, {"user", value}}).remaining, 0);
    EXPECT_EQ(user.check({{"user", value}}).reason, Reason::limited);
  }
  EXPECT_EQ(engine.policy("site").check().remaining, 996);
  EXPECT_EQ(user.check({{"user", "b"}}, {.cost = 4}).reason, Reason::too_large);

  EXPECT_THROW(static_cast<void>(user.check()), RequestError);
  EXPECT_THROW(static_cast<void>(user.check({{"user", "b"}, {"user", "c"}})), RequestError);
  EXPECT_THROW(static_cast<void>(user.check({{"user", "b"}, {"cost", 2}})), RequestError);
  EXPECT_THROW(static_cast<void>(user.check({{"user", std::string(8193, 'a')}})), RequestError);
  EXPECT_THROW(static_cast<void>(user.check({{"user", "b"}}, {.cost = -1})), RequestError);
}

TEST_P(Library, ChecksRefundsAndCharges) {
  const Policy buy = engine.policy("buy");
  EXPECT_EQ(buy.check({{"user", 42}}, {.cost = 3}).remaining, 0);
  const Decision refused = buy.check({{"user", "42"}});
  EXPECT_FALSE(refused);
  EXPECT_EQ(refused.by, "user");
  EXPECT_EQ(buy.refund({{"user", 42}}, 2).remaining, 2);
  EXPECT_TRUE(buy.check({{"user", 42}}));
  EXPECT_TRUE(buy.charge({{"user", 42}}, 10));
  EXPECT_EQ(engine.policy("site").check({}, {.cost = 0}).remaining, 988);
}

TEST_P(Library, ABadRequestThrowsItsCause) {
  const Policy buy = engine.policy("buy");
  const std::string huge(8193, 'x');
  const std::pair<std::function<Decision()>, const char*> rows[] = {
      {[&] { return engine.policy("bug").check(); }, R"(no policy or limit "bug"; did you mean "buy"?)"},
      {[&] {
         return buy.check({{"usr", "a"}});
       },
       R"(limit "user" needs the attribute "user", which the request lacks)"},
      {[&] {
         return buy.check({{"user", "a"}, {"user", "b"}});
       },
       "given twice"},
      {[&] {
         return buy.check({{"user", huge}});
       },
       "longer than 8192 bytes"},
      {[&] {
         return buy.check(std::vector<Attribute>(65, {"user", 1}));
       },
       "at most 64 attributes"},
      {[&] {
         return buy.check({{"user", "a"}}, {.cost = -1});
       },
       "cost must be from 0"},
      {[&] {
         return buy.refund({{"user", "a"}}, 1'000'000'000'001);
       },
       "cost must be from 0"},
      {[&] {
         return engine.policy("tokens").check({{"tokens", -5}});
       },
       "not a whole number"},
      {[&] {
         return buy.check({{"user", true}, {"cost", 3}});
       },
       "cost is not an attribute"},
      {[&] { return engine.policy("tokens").charge(); }, "the request lacks"},
  };
  for (const auto& [request, cause] : rows)
    EXPECT_THAT(request, ThrowsMessage<RequestError>(HasSubstr(cause)));
  EXPECT_EQ(engine.policy("site").check({}, {.cost = 0}).remaining, 1000);
  EXPECT_TRUE(buy.check({{"user", huge.substr(1)}}));
}

TEST_P(Library, ABatchIsDecidedInOrderOrNotAtAll) {
  std::vector<Check> batch(10'000, {engine.policy("site")});
  batch[7] = {engine.policy("buy")};
  EXPECT_THAT([&] { return engine.check(batch); },
              ThrowsMessage<RequestError>(HasSubstr("check 7 of the batch")));

  batch[7].attributes = {{"user", "a"}};
  const std::vector<Decision> decisions = engine.check(batch);
  ASSERT_EQ(decisions.size(), batch.size());
  EXPECT_EQ(decisions[7].by, "user");
  for (std::size_t i = 0; i < decisions.size(); ++i) ASSERT_EQ(decisions[i].allowed, i < 1000) << i;
}

TEST_P(Library, ABatchKeepsItsOwnCopyOfAttributes) {
  std::vector<Check> batch;
  batch.reserve(9);
  for (int i = 0; i < 9; ++i)
    batch.push_back({engine.policy("user"), {{"user", std::string(40, 'x') + std::to_string(i)}}, 3});
  EXPECT_TRUE(std::ranges::all_of(engine.check(std::vector<Check>(batch)), &Decision::allowed));
}

TEST_P(Library, ACallbackCanKeepCheckingWithoutGrowingTheStack) {
  std::atomic<int> left = 100'000;
  DecisionCallback again;
  {
    const Engine own{Rules::parse(shop), options()};
    again = [&, tokens = own.policy("tokens")](const Decision&) {
      if (--left > 0) tokens.check_async({{"tokens", 101}}, again);
    };
    again({});
  }
  EXPECT_EQ(left, 0);
}

TEST_P(Library, ThreadsMixingEveryKindOfCallAdmitExactlyTheLimit) {
  std::atomic<int> allowed = 0;
  std::atomic<int> answered = 0;
  const auto tally = [&](const Decision& decision) {
    allowed += decision.allowed ? 1 : 0;
    answered += decision.degraded ? 0 : 1;
  };
  {
    const Engine shared{Rules::parse(shop), options()};
    const Policy buy = shared.policy("buy");
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&] {
        for (int user = 0; user < 500; ++user) {
          tally(buy.check({{"user", user}}));
          buy.check_async({{"user", user}}, tally);
          tally(shared.check(std::vector<Check>{{buy, {{"user", user}}}}).at(0));
        }
      });
    }
  }
  EXPECT_EQ(answered, 4 * 500 * 3);
  EXPECT_EQ(allowed, 1000);
}

TEST_P(Library, AnAnswerWithAWaitIsHeldUntilTheTurnUnlessTheCallerSaysNot) {
  const Policy paced = engine.policy("paced");
  const Steady::time_point began = Steady::now();
  EXPECT_EQ(paced.check().wait, 0ms);
  EXPECT_TRUE(paced.check());
  EXPECT_GE(Steady::now() - began, 199ms);

  std::promise<Steady::time_point> answered;
  paced.check_async({}, [&](const Decision&) { answered.set_value(Steady::now()); });
  EXPECT_GE(answered.get_future().get() - began, 399ms);

  engine.reload(
      Rules::parse("limits: {paced: {rate: 1/h, burst: 9, max_wait: 1day, algorithm: leaky-bucket}}"));
  EXPECT_TRUE(paced.check({}, {.hold = false}));
  EXPECT_GT(paced.check({}, {.hold = false}).wait, 59min);
}

TEST_P(Library, ALimitThatAdaptsHasRoomForWhatFitsTheKeysOverrideAndNoMore) {
  engine.reload(Rules::parse(R"(
    limits:
      it:
        rate: 40/s
        per: user
        overrides: [{when: {user: big}, rate: 100/s}, {when: {user: small}, rate: 10/s}]
        adapt: {signal: load, steps: [{below: 50%, rate: 40/s}, {rate: 20/s}]})"));
  const Policy it = engine.policy("it");
  ASSERT_TRUE(support::eventually([&] {
    engine.signal("load", 0.9);
    return it.check({{"user", "big"}}, {.cost = 0}).limit == 50;
  }));
  EXPECT_NE(it.check({{"user", "big"}}, {.cost = 60}).reason, Reason::too_large);
  EXPECT_EQ(it.check({{"user", "big"}}, {.cost = 101}).reason, Reason::too_large);
  EXPECT_EQ(it.check({{"user", "small"}}, {.cost = 30}).reason, Reason::too_large);
}

TEST(LibraryOnRedis, ABlockingCheckDoesNotWaitForItsShadowLimits) {
  const support::RedisServer redis;
  std::promise<void> returned;
  std::atomic<int> heard_afterwards = 0;
  Options options{.redis = redis.url(), .store_timeout = 30s};
  options.on_shadow_refusal = [&, gate = returned.get_future().share()](auto /*limit*/,
                                                                        const auto& /*values*/) {
    if (gate.wait_for(2s) == std::future_status::ready) ++heard_afterwards;
  };
  {
    const Engine engine{Rules::parse(R"(
      limits: {real: {rate: 9/h}, trial: {rate: 1/h, shadow: true}}
      policies: {it: {limits: [real, trial]}})"),
                        options};
    EXPECT_TRUE(Engine(Rules::parse("limits: {trial: {rate: 1/h}}"), options).policy("trial").check());
    EXPECT_TRUE(engine.policy("it").check());
    returned.set_value();
  }
  EXPECT_EQ(heard_afterwards, 1);
}

TEST_P(Library, AHandleFollowsReloads) {
  const Policy site = engine.policy("site");
  EXPECT_TRUE(site.check({}, {.cost = 3}));
  engine.reload(Rules{{.limits = {{.name = "site", .rate = {20, 24h * 366}}}}});
  EXPECT_EQ(site.check({}, {.cost = 5}).remaining, 12);
  engine.reload(Rules{{.limits = {{.name = "other", .rate = {1, 1s}}}}});
  EXPECT_THAT([&] { return site.check(); },
              ThrowsMessage<RequestError>(HasSubstr(R"(no policy or limit "site")")));
}

TEST_P(Library, ReloadingUnderLoadLosesNoCount) {
  std::atomic<int> allowed = 0;
  {
    Engine busy{Rules::parse(shop), options()};
    const std::jthread reloader{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) busy.reload(Rules::parse(shop));
    }};
    const Policy site = busy.policy("site");
    for (int i = 0; i < 20'000; ++i)
      site.check_async({}, [&](const Decision& decision) { allowed += decision ? 1 : 0; });
  }
  EXPECT_EQ(allowed, 1000);
}

TEST(LibraryOnRedis, ACallbackMayCheckAgainButNotBlock) {
  const support::RedisServer redis;
  const Engine engine{Rules::parse(shop), {.redis = redis.url(), .store_timeout = 30s}};
  const Policy site = engine.policy("site");
  std::promise<Decision> second;
  site.check_async({}, [&](const Decision&) {
    EXPECT_THAT([&] { return site.check(); }, ThrowsMessage<Error>(HasSubstr("use check_async")));
    site.check_async({}, [&](const Decision& decision) { second.set_value(decision); });
  });
  EXPECT_EQ(second.get_future().get().remaining, 998);
}

/// Occupies the engine's thread with a callback, so that whatever is given to it piles up.
class Stall {
 public:
  explicit Stall(const Policy& later) {
    later.check_async({}, [this](const Decision&) {
      began_.set_value();
      ended_.get_future().wait();
    });
    began_.get_future().wait();
  }
  void end() { ended_.set_value(); }

 private:
  std::promise<void> began_;
  std::promise<void> ended_;
};

TEST(LibraryBounds, PastTheBoundOnWaitingChecksTheAnswerIsUnavailable) {
  const support::RedisServer redis;
  std::optional<Stall> stall;
  std::atomic<int> unavailable = 0;
  const Engine engine{Rules::parse(shop), {.redis = redis.url(), .store_timeout = 100s}};
  const Policy site = engine.policy("site");
  stall.emplace(site);
  for (int i = 0; i < 65'537; ++i)
    site.check_async({}, [&](const Decision& decision) {
      unavailable += decision.reason == Reason::unavailable && !decision.degraded ? 1 : 0;
    });
  EXPECT_EQ(unavailable, 1);
  stall->end();
}

TEST(LibraryBounds, PastTheBoundOnHeldAnswersACheckThatWouldWaitIsRefused) {
  std::optional<Stall> stall;
  std::atomic<int> refused = 0;
  const Engine engine{Rules::parse("limits: {it: {rate: 1000000/ms, burst: 1, max_wait: 1s}}"),
                      {.clock = [] { return Instant{}; }}};
  const Policy it = engine.policy("it");
  EXPECT_TRUE(it.check());
  stall.emplace(it);
  for (int i = 0; i < 100'000; ++i)
    it.check_async({}, [&](const Decision& decision) { refused += decision ? 0 : 1; });
  EXPECT_EQ(refused, 1);
  stall->end();
}

TEST(LibraryOnRedis, EnginesShareLimitsOnlyUnderOnePrefixAndDatabase) {
  const support::RedisServer redis;
  const auto left_after_a_check = [](const Options& options) {
    return Engine{Rules::parse(shop), options}.policy("site").check().remaining;
  };
  EXPECT_EQ(left_after_a_check({.redis = redis.url(), .store_timeout = 30s}), 999);
  EXPECT_EQ(left_after_a_check({.redis = redis.url(), .store_timeout = 30s}), 998);
  EXPECT_EQ(left_after_a_check({.redis = redis.url(), .prefix = "other", .store_timeout = 30s}), 999);
  EXPECT_EQ(left_after_a_check({.redis = redis.url() + "/1", .store_timeout = 30s}), 999);
}

TEST(LibrarySetUp, BadRulesOrOptionsThrowTheirCause) {
  EXPECT_THAT([] { return Rules{{.limits = {{.name = "a"}}}}; },
              ThrowsMessage<RulesError>(HasSubstr("a rate is required")));
  EXPECT_THAT([] { return Rules::load("/nowhere.yaml"); },
              ThrowsMessage<RulesError>(HasSubstr("No such file")));
  const std::string nowhere = "unix:///nowhere";
  const std::pair<Options, const char*> rows[] = {
      {{.max_keys = 0}, "at least 1"},
      {{.redis = nowhere, .prefix = "{a}"}, "prefix"},
      {{.redis = nowhere, .store_timeout = 0ms}, "timeout"},
      {{.redis = nowhere, .clock = [] { return Instant{}; }}, "time is Redis's"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT([&] { return Engine(Rules::parse(shop), row.first); },
                ThrowsMessage<Error>(HasSubstr(row.second)));
  }
}

}  // namespace
}  // namespace penstock
