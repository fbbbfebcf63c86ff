// Operators' orders: what they do to checks, and how they fare across nodes, time and Redis's faults.
#include <absl/strings/escaping.h>
#include <gmock/gmock.h>

#include "fleet.hpp"
#include "store/redis/format.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using engine::Order;
using OrderOutcome = engine::Orders::Outcome;

constexpr const char* ordered_rules = R"(
  limits:
    each: {rate: 5/h, per: user, overrides: [{when: {user: vip}, rate: 50/h}]}
    free: {rate: unlimited, per: user}
    slots: {concurrency: 1}
    site: {rate: 100/h}
    stock: {rate: 2/30day, algorithm: fixed-window}
  breakers: {dep: {per: host, min_calls: 2, confidence: off, fallback: 7}}
  policies: {both: {limits: [site, each, free]}})";

/// Returns once every node should have heard.
void put_up(Fleet& fleet, const store::Pin& pin) {
  EXPECT_EQ(fleet[0].change({pin}), OrderOutcome::done);
  fleet.advance(300ms);
}

Order order_for(Fleet& fleet, Order::Kind kind, const char* rule, const char* value = nullptr,
                rules::Size size = {}) {
  Order order{.kind = kind, .rule = rule, .size = size, .given = fleet.now(), .by = "::1"};
  if (value == nullptr) return order;
  rules::PackedValues values;
  values.add(value);
  const rules::Policy& policy = *fleet[0].engine().rules().find(rule);
  order.key = policy.breaker != nullptr ? rules::KeyId::of(policy.breaker->signature, values.bytes())
                                        : Order::key_of(*policy.limits.front(), values.bytes());
  order.label = {{"user", value}};
  return order;
}

/// Bans the users named by the numbers from `first` up to `end`.
std::vector<store::Pin> bans_of(Fleet& fleet, int first, int end) {
  std::vector<store::Pin> pins;
  pins.reserve(static_cast<std::size_t>(end - first));
  for (int user = first; user < end; ++user)
    pins.push_back(order_for(fleet, Order::Kind::ban, "each", std::to_string(user).c_str()).pin());
  return pins;
}

std::size_t bans_known(Fleet::Node& node) { return node.engine().orders().count(Order::Kind::ban); }

bool is_banned(Fleet::Node& node, std::string_view user) {
  return node.check("each", {{"user", user}}, 0).reason == Reason::banned;
}

/// As a node of release 0.3 changes them: in the hash alone.
void store_without_index(Fleet& fleet, const store::Pin& pin) {
  const std::string key = "penstock:1:{board}:pins";
  std::string value;
  for (std::size_t byte = 0; byte < store::instant_bytes; ++byte)
    value += static_cast<char>(pin.until.time_since_epoch().count() >> (8 * byte));
  if (pin.text.empty()) {
    fleet.redis().call({"HDEL", key, pin.name});
  } else {
    fleet.redis().call({"HSET", key, pin.name, value + pin.text});
  }
  fleet.advance(1us);
  fleet.redis().call({"HSET", key, "", std::to_string(fleet.now().time_since_epoch().count())});
}

class OrdersOn : public testing::TestWithParam<std::size_t> {
 protected:
  Decision check(const char* name, const char* user) {
    return fleet[1].check(name, {{"user", user}, {"host", user}});
  }

  Fleet fleet{ordered_rules, GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Stores, OrdersOn, testing::Values(Fleet::in_memory, 2), [](const auto& test) {
  return test.param == Fleet::in_memory ? "Memory" : "TwoNodes";
});

TEST_P(OrdersOn, ASizeKeepsWhatWasUsedAndOneKeysBeatsEveryKeysWhichBeatsTheRules) {
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(check("each", "ann"));
  const Order for_all = order_for(fleet, Order::Kind::set, "each", nullptr, {{20, 1h}});
  put_up(fleet, for_all.pin());
  put_up(fleet, order_for(fleet, Order::Kind::set, "each", "bob", {{1, 1h}, 2}).pin());
  EXPECT_EQ(check("each", "ann").remaining, 16);
  EXPECT_EQ(check("each", "vip").limit, 20);
  EXPECT_EQ(check("each", "bob").limit, 2);

  put_up(fleet, {for_all.name()});
  EXPECT_EQ(check("each", "ann").remaining, 0);
  EXPECT_EQ(check("each", "vip").limit, 50);
  EXPECT_EQ(check("each", "bob").limit, 2);
}

TEST_P(OrdersOn, ASizeReachesUnlimitedAndConcurrencyLimitsButNotOneThatHasChangedKind) {
  put_up(fleet, order_for(fleet, Order::Kind::set, "free", nullptr, {{1, 1h}}).pin());
  put_up(fleet, order_for(fleet, Order::Kind::set, "slots", nullptr, {.concurrency = 9}).pin());
  EXPECT_TRUE(check("free", "ann"));
  EXPECT_EQ(check("free", "ann").reason, Reason::limited);
  EXPECT_EQ(check("slots", "ann").limit, 9);
  fleet.reload("limits: {slots: {rate: 3/s}}");
  EXPECT_EQ(check("slots", "ann").limit, 3);
}

TEST_P(OrdersOn, ABanChargesNothingAndEndsOnTime) {
  Order ban = order_for(fleet, Order::Kind::ban, "free", "secret-bot");
  ban.until = fleet.now() + 10s;
  put_up(fleet, ban.pin());
  const Decision refusal = check("both", "secret-bot");
  EXPECT_EQ(refusal.reason, Reason::banned);
  EXPECT_EQ(refusal.by, "free");
  EXPECT_EQ(refusal.retry_after, 9700ms);
  EXPECT_EQ(check("site", "ann").remaining, 99);
  EXPECT_TRUE(check("both", "ann"));

  fleet.advance(9700ms - 1us);
  EXPECT_FALSE(check("both", "secret-bot"));
  fleet.advance(1us);
  EXPECT_TRUE(check("both", "secret-bot"));
  EXPECT_THAT(fleet[1].log,
              testing::Contains(testing::EndsWith(ban.key_text() + " is banned for 10s, by ::1")));
  EXPECT_THAT(fleet[1].log, testing::Each(testing::Not(testing::HasSubstr("secret"))));
}

TEST_P(OrdersOn, AForcedBreakerIgnoresResultsAndGoesBackToItsOwnState) {
  const Order trip = order_for(fleet, Order::Kind::trip, "dep");
  put_up(fleet, trip.pin());
  put_up(fleet, order_for(fleet, Order::Kind::force_close, "dep", "a").pin());
  EXPECT_EQ(check("dep", "b").reason, Reason::open);
  EXPECT_EQ(check("dep", "b").fallback, "7");
  for (int i = 0; i < 9; ++i) {
    EXPECT_TRUE(fleet[1].call("dep", {Outcome::failure}, {{"host", "a"}}));
    fleet.settle();
  }
  EXPECT_FALSE(check("dep", "a").degraded);
  put_up(fleet, {trip.name()});
  EXPECT_TRUE(check("dep", "b"));
}

TEST_P(OrdersOn, EachKindHasItsOwnBoundAtWhichAChangeStillFits) {
  const auto size_for = [&](const char* user) {
    return order_for(fleet, Order::Kind::set, "each", user, {{9, 1h}});
  };
  EXPECT_EQ(fleet[0].change({size_for("a").pin(), size_for("b").pin()}, 2), OrderOutcome::done);
  EXPECT_EQ(fleet[1].change({size_for("c").pin()}, 2), OrderOutcome::full);
  EXPECT_EQ(fleet[1].engine().incidents().count(store::Incident::orders_full), 1);
  EXPECT_EQ(fleet[0].change(bans_of(fleet, 0, 2), 2), OrderOutcome::done);

  Order brief = size_for("a");
  brief.until = fleet.now() + 1s;
  EXPECT_EQ(fleet[0].change({brief.pin()}, 2), OrderOutcome::done);
  fleet.leap(1s);
  EXPECT_EQ(fleet[0].change({size_for("c").pin()}, 2), OrderOutcome::done);
  EXPECT_EQ(fleet[0].change({size_for("d").pin()}, 2), OrderOutcome::full);
  put_up(fleet, {size_for("b").name()});
  EXPECT_EQ(fleet[0].change({size_for("d").pin()}, 2), OrderOutcome::done);
}

TEST_P(OrdersOn, ASizeWithAnotherPeriodRefillsNoWindow) {
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(check("stock", "ann"));
  const Order daily = order_for(fleet, Order::Kind::set, "stock", nullptr, {{3, 24h}});
  put_up(fleet, daily.pin());
  EXPECT_FALSE(check("stock", "ann"));
  EXPECT_FALSE(daily.fits(fleet[0].engine().rules()));
  put_up(fleet, order_for(fleet, Order::Kind::set, "stock", nullptr, {{3, 30 * 24h}}).pin());
  EXPECT_EQ(check("stock", "ann").remaining, 0);

  fleet.reload("limits: {stock: {rate: 1/day, algorithm: fixed-window}}");
  EXPECT_EQ(check("stock", "ann").limit, 1);
}

TEST(Orders, CostTheSameHoweverManyThereAre) {
  Fleet fleet{ordered_rules, 2};
  const auto cost_of_a_ban = [&](int user) {
    fleet.advance(250ms);
    const auto total = [&] {
      return std::pair{std::stoll(fleet.redis().info("total_commands_processed")),
                       std::stoll(fleet.redis().info("total_net_output_bytes"))};
    };
    const auto before = total();
    EXPECT_EQ(fleet[0].change(bans_of(fleet, user, user + 1)), OrderOutcome::done);
    fleet.advance(250ms);
    const auto after = total();
    EXPECT_TRUE(is_banned(fleet[1], std::to_string(user)));
    return std::pair{after.first - before.first, after.second - before.second};
  };
  cost_of_a_ban(10'000);
  cost_of_a_ban(10'001);
  const auto [commands, bytes] = cost_of_a_ban(10'002);
  EXPECT_EQ(fleet[0].change(bans_of(fleet, 0, 5100)), OrderOutcome::done);
  const auto [commands_later, bytes_later] = cost_of_a_ban(10'003);
  EXPECT_LE(commands_later, commands + 10);
  EXPECT_LE(bytes_later, bytes + 1000);
  EXPECT_EQ(bans_known(fleet[1]), 5104);
}

TEST(Orders, AreReadAndPutBackAPageAtATime) {
  Fleet fleet{ordered_rules, 2};
  constexpr int count = 2 * store::Pin::max_in_a_page;
  fleet[0].change(bans_of(fleet, 0, count));
  fleet.advance(300ms);
  // Only the second node knows of the last order, and the first is the first to notice the loss.
  fleet[1].change(bans_of(fleet, count, count + 1));
  fleet.redis().call({"FLUSHALL"});
  fleet.advance(600ms);
  EXPECT_EQ(bans_known(fleet[0]), count + 1);
  fleet.replace(1);
  EXPECT_EQ(bans_known(fleet[1]), count + 1);
}

TEST(Orders, ThatWereLiftedAreGoneForANodeThatWasAwayForAnyTime) {
  for (const Micros away : {1min, 60min}) {
    Fleet fleet{ordered_rules, 2};
    std::vector<store::Pin> bans = bans_of(fleet, 0, 3);
    fleet[0].change(bans);
    fleet.advance(300ms);
    fleet[1].stalled_until = Instant::max();
    bans[1].until = fleet.now() + 1s;
    fleet[0].change({{bans[0].name}, bans[1]});
    for (int i = 0; i < 2; ++i) {
      fleet.leap(away);
      fleet.advance(300ms);
    }
    EXPECT_EQ(fleet.redis().number({"ZCARD", "penstock:1:{board}:pins:ends"}), away > 10min ? 1 : 3);
    fleet[1].stalled_until = {};
    fleet.advance(300ms);
    EXPECT_EQ(bans_known(fleet[1]), 1);
    EXPECT_TRUE(is_banned(fleet[1], "2"));
  }
}

TEST(Orders, ThatAnEarlierReleaseStoredOrChangesAreObeyed) {
  Fleet fleet{ordered_rules, 1};
  std::vector<store::Pin> bans = bans_of(fleet, 0, 600);
  bans[1].until = fleet.now() + 1min;
  for (const store::Pin& pin : bans) store_without_index(fleet, pin);
  fleet.replace(0);
  EXPECT_EQ(bans_known(fleet[0]), 600);
  EXPECT_EQ(fleet[0].check("each", {{"user", "1"}}).retry_after, 1min);
  EXPECT_EQ(fleet[0].change(bans_of(fleet, 600, 601), 600), OrderOutcome::full);

  fleet.advance(1s);
  store_without_index(fleet, {bans[0].name});
  store_without_index(fleet, bans_of(fleet, 700, 701).front());
  fleet.advance(300ms);
  EXPECT_FALSE(is_banned(fleet[0], "0"));
  EXPECT_TRUE(is_banned(fleet[0], "700"));
  EXPECT_EQ(bans_known(fleet[0]), 600);
}

TEST(Orders, AreUnknownToANodeThatStartsInAnOutageWhichSaysSo) {
  EXPECT_TRUE((Fleet{ordered_rules, Fleet::in_memory})[0].engine().orders().known());
  Fleet fleet{ordered_rules, 2};
  fleet.kill_redis();
  fleet.replace(1);
  fleet.advance(1s);
  EXPECT_TRUE(fleet[0].engine().orders().known());
  EXPECT_FALSE(fleet[1].engine().orders().known());
  fleet.redis().start();
  fleet.await_redis(true);
  fleet.advance(1s);
  EXPECT_TRUE(fleet[1].engine().orders().known());
  for (const char* words : {"cannot read operators' orders", "has read operators' orders"})
    EXPECT_THAT(fleet[1].log, testing::Contains(testing::HasSubstr(words)).Times(1));
}

TEST(Orders, AreNotAwaitedByANodeThatAnAclKeepsFromThem) {
  Fleet fleet{ordered_rules, 1};
  fleet.redis().call({"ACL", "SETUSER", "default", "-@hash", "-@sortedset"});
  fleet.replace(0);
  EXPECT_TRUE(fleet[0].engine().orders().known());
}

TEST(Orders, KeepTheirLengthWhenRedisClockStepsBack) {
  Fleet fleet{ordered_rules, 2};
  const auto ban_for_a_minute = [&](std::size_t node, int user) {
    store::Pin pin = bans_of(fleet, user, user + 1).front();
    pin.until = fleet[node].engine().clock().now() + 1min;
    EXPECT_EQ(fleet[node].change({pin}), OrderOutcome::done);
  };
  ban_for_a_minute(0, 0);
  fleet.advance(10s);
  fleet.step_redis_clock(-1h);
  // Before any node has noticed, and after.
  ban_for_a_minute(1, 1);
  fleet.advance(10s);
  fleet.replace(0);
  ban_for_a_minute(0, 2);
  fleet.advance(1s);
  for (const std::size_t node : {0, 1}) {
    for (const auto& [user, left] : {std::pair{"0", 39s}, {"1", 49s}, {"2", 59s}})
      EXPECT_EQ(fleet[node].check("each", {{"user", user}}).retry_after, left) << node << user;
    engine::Engine& engine = fleet[node].engine();
    EXPECT_EQ(engine.orders().find(bans_of(fleet, 2, 3).front().name)->until, engine.clock().now() + 59s);
  }
}

TEST(Orders, OutlastEveryNodeAndAnyTimeAndAChangeOfAlgorithm) {
  Fleet fleet{ordered_rules, 1};
  put_up(fleet, order_for(fleet, Order::Kind::ban, "each", "bot").pin());
  EXPECT_EQ(fleet.redis().number({"PTTL", "penstock:1:{board}:pins"}), -1);
  fleet.leap(400 * 24h);
  fleet.reload("limits: {each: {rate: 5/min, algorithm: fixed-window, per: user}}");
  fleet.replace(0);
  const Decision refusal = fleet[0].check("each", {{"user", "bot"}});
  EXPECT_EQ(refusal.reason, Reason::banned);
  EXPECT_EQ(refusal.retry_after, std::nullopt);
}

TEST(Orders, HoldWhileRedisIsAwayAndArePutBackWhenItHasLostThem) {
  Fleet fleet{ordered_rules, 2};
  const Order lifted = order_for(fleet, Order::Kind::ban, "each", "ann");
  put_up(fleet, lifted.pin());
  put_up(fleet, order_for(fleet, Order::Kind::ban, "each", "bot").pin());
  put_up(fleet, {lifted.name()});
  fleet.kill_redis();
  fleet.advance(1s);
  EXPECT_EQ(fleet[1].check("each", {{"user", "bot"}}).reason, Reason::banned);
  EXPECT_EQ(fleet[0].change({lifted.pin()}), OrderOutcome::unanswered);

  fleet.redis().start();
  fleet.await_redis(true);
  // Before any node has noticed the loss.
  put_up(fleet, order_for(fleet, Order::Kind::ban, "each", "cat").pin());
  fleet.replace(1);
  EXPECT_EQ(fleet[1].check("each", {{"user", "bot"}}).reason, Reason::banned);
  EXPECT_EQ(fleet[1].check("each", {{"user", "cat"}}).reason, Reason::banned);
  EXPECT_TRUE(fleet[1].check("each", {{"user", "ann"}}));
}

TEST(Orders, ArePutBackBesideOneThatANewNodeGaveAfterTheLoss) {
  Fleet fleet{ordered_rules, 2};
  put_up(fleet, order_for(fleet, Order::Kind::ban, "each", "bot").pin());
  fleet.redis().call({"FLUSHALL"});
  fleet.replace(0);
  put_up(fleet, order_for(fleet, Order::Kind::ban, "each", "cat").pin());
  fleet.advance(300ms);
  for (const std::size_t node : {0, 1}) {
    for (const char* user : {"bot", "cat"})
      EXPECT_EQ(fleet[node].check("each", {{"user", user}}).reason, Reason::banned) << node << user;
  }
}

TEST(Orders, KeepTheirStoredForm) {
  Fleet fleet{ordered_rules, 1};
  Order order = order_for(fleet, Order::Kind::set, "each", "ann", {{7, 1s}, 9});
  order.until = Fleet::start + 1h;
  put_up(fleet, order.pin());
  const auto stored = [&](const char* name) {
    return fleet.redis().call({"HGET", "penstock:1:{board}:pins", name}).at(0);
  };
  EXPECT_EQ(stored(""), "4102444800000000");
  EXPECT_EQ(absl::BytesToHexString(stored("size each ockTVUTGNgb-6Skl")),
            "006497b327930e00046561636801a1c9135544c63606fee929254c80808fe8ede4a407"
            "033a3a3101047573657203616e6e07c0843d0a00");
}

}  // namespace
}  // namespace penstock::tests
