// What an outage starts from, and what Redis is told when it returns.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "fleet.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using store::Action;

class Settlement : public testing::Test {
 protected:
  void start(std::string_view settings, std::size_t nodes = 1, std::size_t max_keys = 1000) {
    fleet.emplace(fmt::format("limits: {{it: {{per: user, {}}}}}", settings), nodes,
                  Options{.store_timeout = 30s, .max_keys = max_keys});
  }

  /// A Redis that has become a replica is away, and keeps its data.
  void begin_outage() {
    fleet->redis().call({"REPLICAOF", "127.0.0.1", std::to_string(nobody_.number())});
    fleet->redis().call({"CLIENT", "KILL", "TYPE", "normal", "SKIPME", "yes"});
    for (std::size_t i = 0; i < fleet->size(); ++i) {
      Fleet::Node& node = (*fleet)[i];
      node.await([&] { return node.engine().wellbeing().trouble.ends_with("it is a replica"); });
    }
  }
  void end_outage() {
    fleet->redis().call({"REPLICAOF", "NO", "ONE"});
    fleet->await_redis(true);
  }

  Decision ask(std::int64_t cost, Action action = Action::take, std::size_t node = 0,
               std::string_view user = "a") {
    return (*fleet)[node].check("it", {{"user", user}}, cost, action);
  }
  int admitted(int calls, std::size_t node = 0) {
    int count = 0;
    for (int i = 0; i < calls; ++i) count += ask(1, Action::take, node) ? 1 : 0;
    return count;
  }

  std::optional<Fleet> fleet;

 private:
  support::ReservedPort nobody_;
};

TEST_F(Settlement, AQuotaRefusesByDefaultAndAShorterLimitGoesOn) {
  const std::pair<const char*, bool> rows[] = {
      {"rate: 10/h", true},
      {"rate: 10/61min", false},
      {"rate: 10/61min, burst: 1", false},
      {"rate: 1/min, burst: 60", true},
      {"rate: 1/min, burst: 61", false},
      {"rate: 10/day, algorithm: sliding-log", false},
      {"rate: 10/day, on_store_error: local", true},
      {"rate: 0/s, overrides: {when: {user: a}, rate: 10/day}", false},
      {"rate: 10/day, overrides: {when: {user: a}, rate: 10/s}, ban: {}", true},
      {"concurrency: 1, ticket_ttl: 2h", true},
  };
  start("rate: 1/s");
  fleet->kill_redis();
  for (const auto& [settings, goes_on] : rows) {
    fleet->reload(fmt::format("limits: {{it: {{per: user, {}}}}}", settings));
    EXPECT_EQ(ask(0).reason, goes_on ? Reason::ok : Reason::unavailable) << settings;
  }
}

TEST_F(Settlement, SharesStartPartUsedAndAreAddedToRedisOnce) {
  for (const char* algorithm : {"token-bucket", "fixed-window", "sliding-log", "sliding-window"}) {
    start(fmt::format("rate: 100/day, on_store_error: local, algorithm: {}", algorithm), 2);
    ASSERT_TRUE(ask(60) && ask(0, Action::take, 1));
    fleet->advance(1s);
    begin_outage();
    EXPECT_EQ(admitted(30), 20) << algorithm;
    EXPECT_EQ(admitted(5, 1), 5) << algorithm;
    end_outage();
    EXPECT_EQ(ask(0).remaining, 20) << "a node's own use goes ahead of its next check";
    fleet->settle();
    EXPECT_EQ(ask(0).remaining, 15) << algorithm;
  }
}

TEST_F(Settlement, WhatHasRefilledOrLeftItsWindowIsNotAdded) {
  for (const auto& [algorithm, left] :
       {std::pair{"token-bucket", 9}, {"fixed-window", 9}, {"sliding-log", 9}}) {
    start(fmt::format("rate: 10/10s, algorithm: {}", algorithm));
    begin_outage();
    for (int round = 0; round < 3; ++round) {
      EXPECT_EQ(admitted(20), 10);
      fleet->leap(10s);
    }
    EXPECT_EQ(admitted(1), 1);
    end_outage();
    EXPECT_EQ(ask(0).remaining, left) << algorithm;
  }
}

TEST_F(Settlement, ChargesAndRefundsAreKeptInEveryMode) {
  for (const char* mode : {"local", "allow", "deny"}) {
    start(fmt::format("rate: 1000/day, on_store_error: {}", mode));
    ASSERT_TRUE(ask(500));
    begin_outage();
    EXPECT_TRUE(ask(100, Action::refund) && ask(70, Action::charge) && ask(30, Action::refund)) << mode;
    end_outage();
    fleet->settle();
    EXPECT_EQ(ask(0).remaining, 560) << mode;
  }
}

TEST_F(Settlement, ARefundDoesNotReachIntoALaterWindow) {
  start("rate: 10/day, algorithm: fixed-window", 2);
  ASSERT_TRUE(ask(5));
  begin_outage();
  EXPECT_TRUE(ask(5, Action::refund));
  fleet->leap(24h);
  end_outage();
  EXPECT_TRUE(ask(10, Action::take, 1));
  fleet->settle();
  EXPECT_FALSE(ask(1));
}

TEST_F(Settlement, RefundsOfWhatHasRefilledDoNotAddUp) {
  start("rate: 10/s", 2);
  begin_outage();
  for (int call = 0; call < 20; ++call) {
    ASSERT_TRUE(ask(1));
    fleet->leap(500ms);
    ASSERT_TRUE(ask(1, Action::refund));
  }
  end_outage();
  EXPECT_TRUE(ask(10, Action::take, 1));
  EXPECT_LE(ask(0).remaining, 3);
}

TEST_F(Settlement, AChargeOnAQuotaLastsAsLongAsItsWindowHoweverManyNodesShareIt) {
  start("rate: 2/day, algorithm: fixed-window", 3);
  for (std::size_t node = 0; node < 3; ++node) ASSERT_TRUE(ask(0, Action::take, node));
  fleet->advance(1s);
  begin_outage();
  EXPECT_TRUE(ask(2, Action::charge));
  fleet->leap(23h);
  end_outage();
  EXPECT_EQ(ask(1).reason, Reason::limited);
}

TEST_F(Settlement, PastItsBoundANodeRefusesChargesAndSaysSo) {
  start("rate: 1000/day", 1, 2);
  begin_outage();
  EXPECT_TRUE(ask(1, Action::charge, 0, "a") && ask(1, Action::charge, 0, "b") &&
              ask(1, Action::charge, 0, "a"));
  EXPECT_EQ(ask(1, Action::charge, 0, "c").reason, Reason::unavailable);
  EXPECT_THAT((*fleet)[0].log, testing::Contains(testing::StartsWith("outage_records_full")));
  end_outage();
  EXPECT_EQ(ask(0).remaining, 998);
  EXPECT_EQ(ask(0, Action::take, 0, "c").remaining, 1000);
}

TEST_F(Settlement, SlotsInRedisCountAgainstTheShareAndThoseOfTheShareAreAddedThere) {
  start("concurrency: 3, ticket_ttl: 1h");
  const std::string before = ask(1).ticket.detach();
  EXPECT_NE(ask(1).ticket.detach(), "");
  begin_outage();
  const std::string first = ask(1).ticket.detach();
  EXPECT_EQ(ask(1).reason, Reason::busy);
  (*fleet)[0].report(before, Outcome::success);
  EXPECT_NE(ask(1).ticket.detach(), "");
  end_outage();
  fleet->settle();
  EXPECT_EQ(ask(1).reason, Reason::busy);
  EXPECT_EQ((*fleet)[0].report(first, Outcome::success).status, TicketStatus::ok);
  EXPECT_EQ(ask(0).remaining, 1);
}

}  // namespace
}  // namespace penstock::tests
