// What limits and breakers do while Redis is away.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <deque>

#include "fleet.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using enum Outcome;

std::string limit(std::string_view settings) { return fmt::format("limits: {{it: {{{}}}}}", settings); }

Options expecting(std::int64_t nodes) {
  Options options = Fleet::patient();
  options.expected_nodes = nodes;
  return options;
}

/// Slots that it gets are kept.
int admitted(Fleet::Node& node, int calls, std::string_view user = "a") {
  int count = 0;
  for (int i = 0; i < calls; ++i) {
    const Decision decision = node.check("it", {{"user", user}});
    EXPECT_EQ(decision.degraded, !node.lane().ready());
    EXPECT_EQ(decision.ticket.detach().empty(), !decision.ticket);
    count += decision.allowed ? 1 : 0;
  }
  return count;
}

void restart_redis(Fleet& fleet) {
  fleet.redis().start();
  fleet.await_redis(true);
}

TEST(Outage, ANodeEnforcesItsShareOfTheRate) {
  const struct {
    const char* settings;
    int nodes;
    int at_once;
    int in_thirty_seconds;
  } rows[] = {
      {"rate: 10/s", 1, 10, 300},
      {"rate: 10/s", 3, 3, 100},
      {"rate: 2/s", 5, 1, 12},
      {"rate: 1/366day, on_store_error: local", 10'000, 1, 0},
      {"rate: 10/s, algorithm: leaky-bucket", 3, 3, 100},
      {"rate: 10/s, algorithm: fixed-window", 3, 3, 90},
      {"rate: 10/s, algorithm: sliding-log", 3, 3, 90},
      {"rate: 2/s, algorithm: sliding-log", 5, 1, 12},
      {"rate: 30/10s, algorithm: sliding-window", 3, 10, 20},
      {"concurrency: 7, ticket_ttl: 1h", 3, 2, 0},
      {"concurrency: 2, ticket_ttl: 1h", 3, 1, 0},
      {"rate: 1/h, on_store_error: allow", 3, 20, 6000},
      {"rate: 9/s, on_store_error: deny", 3, 0, 0},
  };
  for (const auto& row : rows) {
    Fleet fleet{limit(row.settings), 1, expecting(row.nodes)};
    fleet.kill_redis();
    EXPECT_EQ(admitted(fleet[0], 20), row.at_once) << row.settings;
    int later = 0;
    for (int tick = 0; tick < 300; ++tick) {
      fleet.leap(100ms);
      later += admitted(fleet[0], 20);
    }
    EXPECT_EQ(later, row.in_thirty_seconds) << row.settings;
  }
}

TEST(Outage, APolicyStaysAllOrNothingAcrossModes) {
  Fleet fleet{R"(
    limits:
      local: {rate: 8/h}
      allow: {rate: 4/h, on_store_error: allow}
      deny: {rate: 4/h, on_store_error: deny}
      closed: {rate: 0/s, on_store_error: allow}
    policies: {strict: {limits: [local, deny]}, lenient: {limits: [allow, local]}})",
              1, expecting(4)};
  fleet.kill_redis();
  EXPECT_EQ(fleet[0].check("strict").reason, Reason::unavailable);
  EXPECT_EQ(fleet[0].check("closed").reason, Reason::limited);
  EXPECT_EQ(fleet[0].check("lenient", {}, 5).reason, Reason::too_large);
  EXPECT_EQ(fleet[0].check("lenient").remaining, 1);
}

TEST(Outage, ACostTooLargeForTheShareAlonePassesWhenItIsFullAndIsPaidOff) {
  Fleet fleet{limit("rate: 8/s"), 1, expecting(4)};
  fleet.kill_redis();
  EXPECT_EQ(fleet[0].check("it", {}, 9).reason, Reason::too_large);
  EXPECT_TRUE(fleet[0].check("it", {}, 6));
  EXPECT_EQ(fleet[0].check("it", {}, 6).retry_after, 3s);
}

TEST(Outage, TheShareGoesByTheNodesThatUseThatLimit) {
  Fleet fleet{"limits: {it: {rate: 12/h, per: user}, other: {rate: 12/h}, unused: {rate: 12/h}}", 4,
              expecting(6)};
  for (std::size_t node = 0; node < 3; ++node) admitted(fleet[node], 1, "b");
  EXPECT_TRUE(fleet[3].check("other"));
  fleet.advance(1s);
  fleet.kill_redis();
  EXPECT_EQ(admitted(fleet[0], 20) + admitted(fleet[1], 20) + admitted(fleet[2], 20), 12);
  EXPECT_EQ(fleet[3].check("other").limit, 12);
  EXPECT_EQ(fleet[3].check("unused").limit, 2);
}

TEST(Outage, ANodeThatHasGoneStopsCounting) {
  Fleet fleet{limit("rate: 12/h, per: user"), 3};
  for (std::size_t node = 0; node < 3; ++node) admitted(fleet[node], 1, "b");
  fleet.advance(1s);
  fleet.replace(2);
  fleet.advance(11s);
  fleet.kill_redis();
  EXPECT_EQ(admitted(fleet[0], 20), 6);
}

TEST(Outage, TheShareSurvivesFlapping) {
  Fleet fleet{limit("rate: 12/h, per: user"), 3};
  for (std::size_t node = 0; node < 3; ++node) admitted(fleet[node], 1, "b");
  fleet.advance(1s);
  fleet.kill_redis();
  EXPECT_EQ(admitted(fleet[0], 20), 4);

  restart_redis(fleet);
  fleet[1].stalled_until = fleet[2].stalled_until = Instant::max();
  fleet.advance(2s);
  fleet.kill_redis();
  EXPECT_EQ(admitted(fleet[0], 20), 0);
  EXPECT_EQ(admitted(fleet[0], 20, "c"), 4);
}

TEST(Outage, AKeyKnownToBeSpentStaysSpent) {
  for (const char* algorithm : {"token-bucket", "fixed-window", "sliding-log", "sliding-window"}) {
    Fleet fleet{limit(fmt::format("rate: 10/100s, per: user, algorithm: {}", algorithm)), 1};
    EXPECT_EQ(admitted(fleet[0], 10, "emptied") + admitted(fleet[0], 12, "refused"), 20);
    fleet.advance(5s);
    fleet.kill_redis();
    EXPECT_EQ(admitted(fleet[0], 5, "emptied") + admitted(fleet[0], 5, "refused"), 0) << algorithm;
    EXPECT_EQ(admitted(fleet[0], 20, "fresh"), 10);

    fleet.leap(25s);
    EXPECT_EQ(admitted(fleet[0], 20, "emptied"), algorithm[0] == 't' ? 3 : 0) << algorithm;
    fleet.leap(75s);
    EXPECT_EQ(admitted(fleet[0], 20, "refused"), 10) << algorithm;
  }
}

TEST(Outage, AKeyIsNoLongerSpentOnceItIsRefundedOrItsLimitIsRaised) {
  Fleet fleet{limit("rate: 2/h, per: user"), 1};
  admitted(fleet[0], 3, "a");
  admitted(fleet[0], 3, "b");
  fleet.advance(1s);
  fleet.kill_redis();
  EXPECT_TRUE(fleet[0].check("it", {{"user", "a"}}, 1, store::Action::refund));
  EXPECT_EQ(admitted(fleet[0], 1, "a"), 1);
  fleet.reload(limit("rate: 5/h, per: user"));
  EXPECT_EQ(admitted(fleet[0], 1, "b"), 1);
}

TEST(Outage, ALocalSlotIsFreedLocallyEvenAfterRedisReturns) {
  Fleet fleet{limit("concurrency: 1"), 1};
  fleet.kill_redis();
  const std::string held = fleet[0].check("it").ticket.detach();
  EXPECT_EQ(fleet[0].check("it").reason, Reason::busy);
  EXPECT_EQ(fleet[0].renew(held), TicketStatus::ok);

  restart_redis(fleet);
  EXPECT_EQ(fleet[0].report(held, success).status, TicketStatus::ok);
  fleet.kill_redis();
  EXPECT_TRUE(fleet[0].check("it"));
}

TEST(Outage, SharesOfSlotsLastThoughReportsGoToOtherNodes) {
  Fleet fleet{limit("concurrency: 6"), 3, expecting(3)};
  fleet.kill_redis();
  std::deque<std::string> running;
  for (int call = 0; call < 60; ++call) {
    const Decision decision = fleet[call].check("it");
    ASSERT_TRUE(decision) << call;
    running.push_back(decision.ticket.detach());
    if (running.size() < 4) continue;
    fleet[call + 1].report(running.front(), success);
    running.pop_front();
  }
  EXPECT_EQ(admitted(fleet[0], 5) + admitted(fleet[1], 5) + admitted(fleet[2], 5), 6 - std::ssize(running));
}

TEST(Outage, SlotsAreFreedOnceRedisTakesWritesAgain) {
  Fleet fleet{limit("concurrency: 1"), 1};
  const std::string held = fleet[0].check("it").ticket.detach();
  fleet.redis().call({"CONFIG", "SET", "min-replicas-to-write", "1"});
  EXPECT_EQ(fleet[0].report(held, success).status, TicketStatus::unavailable);
  fleet.settle();
  fleet.redis().call({"CONFIG", "SET", "min-replicas-to-write", "0"});
  fleet.settle();
  EXPECT_TRUE(fleet[0].check("it"));
}

TEST(Outage, AFirstReportCountsThoughRedisHasLostItsSlot) {
  Fleet fleet{limit("concurrency: 1") + "\npolicies: {again: {limits: it, retry: {}}}", 1};
  const Decision decision = fleet[0].check("again");
  fleet.redis().call({"FLUSHALL"});
  std::optional<Receipt> receipt;
  decision.ticket.report_async(failure, [&](const Receipt& answer) { receipt = answer; });
  fleet[0].await([&] { return receipt.has_value(); });
  EXPECT_EQ(receipt->status, TicketStatus::lapsed);
  EXPECT_TRUE(receipt->retry);
}

TEST(Outage, SlotsThatASilentRedisHoldsAreFreedWhenItReturns) {
  Options hasty;
  hasty.store_timeout = 500ms;
  for (const char* mode : {"local", "deny"}) {
    Fleet fleet{limit(fmt::format("concurrency: 2, ticket_ttl: 1h, on_store_error: {}", mode)), 1, hasty};
    const std::string before = fleet[0].check("it").ticket.detach();
    fleet.redis().process().signal(SIGSTOP);
    const Decision unanswered = fleet[0].check("it");
    EXPECT_TRUE(unanswered.degraded);
    unanswered.ticket.report_async(success);
    EXPECT_EQ(fleet[0].report(before, success).status, TicketStatus::unavailable);

    fleet.redis().process().signal(SIGCONT);
    fleet.await_redis(true);
    fleet.settle();
    EXPECT_EQ(fleet[0].check("it", {}, 0).remaining, 2) << mode;
  }
}

TEST(Outage, ABreakerGoesOnFromTheNodesOwnResults) {
  Fleet fleet{"breakers: {it: {probes: 2}}", 2, expecting(2)};
  fleet.kill_redis();
  fleet.settle();
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(fleet[0].call("it", failure));
  EXPECT_EQ(fleet[0].check("it").reason, Reason::open);
  EXPECT_TRUE(fleet[0].changes.at(0).this_node_only);

  restart_redis(fleet);
  fleet.settle();
  EXPECT_TRUE(fleet[1].changes.empty());
  fleet.advance(10s);
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(fleet[0].call("it", success));
  fleet.settle();
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(fleet[i].call("it", failure));
  fleet.settle();
  EXPECT_FALSE(fleet[1].check("it")) << "the first node's results count for the fleet again";
}

TEST(Outage, ABreakerThatWasOpenClosesOnTheNodesOwnProbesAndThenForTheFleet) {
  Fleet fleet{"breakers: {it: {probes: 2}}", 2, expecting(2)};
  fleet[0].call("it", Report::throttled(1s));
  fleet.settle();
  fleet.kill_redis();
  EXPECT_FALSE(fleet[1].check("it"));
  fleet.advance(1s);
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(fleet[1].call("it", success));

  restart_redis(fleet);
  fleet.settle();
  EXPECT_EQ(fleet[0].changes.back().to, BreakerPhase::closed);
  EXPECT_EQ(fleet[1].changes.back().to, BreakerPhase::closed);
}

TEST(Outage, TheFloorOfRetriesIsSharedOutToo) {
  Fleet fleet{"policies: {it: {retry: {budget: 0%}}}", 1, expecting(5)};
  fleet.kill_redis();
  int retries = 0;
  for (int i = 0; i < 20; ++i)
    retries += fleet[0].report(fleet[0].check("it").ticket.detach(), failure).retry ? 1 : 0;
  EXPECT_EQ(retries, 2);
}

}  // namespace
}  // namespace penstock::tests
