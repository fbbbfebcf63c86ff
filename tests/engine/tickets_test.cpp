// Tickets as they pass between nodes, and the retries that reports are granted.
#include <gmock/gmock.h>

#include <set>

#include "fleet.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using enum Outcome;

constexpr const char* shop = R"(
  limits:
    db: {concurrency: 1, ticket_ttl: 5s, per: user}
    site: {concurrency: 2}
    rate: {rate: 3/h}
  breakers: {stock: {min_calls: 2, confidence: off}}
  policies:
    all: {limits: [db, site, rate], breaker: stock, retry: {}}
    slots: {limits: [db, site], breaker: stock}
    again: {retry: {attempts: 4, backoff: 1s, max_backoff: 3s}})";

class Tickets : public testing::TestWithParam<std::size_t> {
 protected:
  std::string ticket(std::string_view policy, std::string_view user = "alice") {
    return fleet[0].check(policy, {{"user", user}}).ticket.detach();
  }
  Receipt fail_attempt(int attempt, std::size_t node = 0, const Report& report = failure) {
    return fleet[node].report(fleet[node + 1].check("again", {{"attempt", attempt}}).ticket.detach(), report);
  }

  Fleet fleet{shop, GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Stores, Tickets, testing::Values(Fleet::in_memory, 3), [](const auto& test) {
  return test.param == Fleet::in_memory ? "Memory" : "Redis";
});

TEST_P(Tickets, ComeOnlyWithCallsThatAreToBeReported) {
  EXPECT_FALSE(fleet[0].check("rate").ticket);
  EXPECT_FALSE(fleet[0].check("site", {}, 0).ticket);
  EXPECT_THAT(ticket("all"), testing::MatchesRegex("[A-Za-z0-9_-]{40,160}"));
  EXPECT_EQ(ticket("all"), "");
}

TEST_P(Tickets, ARepeatFreesNothingAndCountsForNothing) {
  const std::string first = ticket("slots");
  EXPECT_EQ(fleet[1].report(first, failure).status, TicketStatus::ok);
  ASSERT_NE(ticket("slots"), "");
  for (std::size_t node = 0; node < 3; ++node) {
    EXPECT_EQ(fleet[node].report(first, failure), (Receipt{.status = TicketStatus::repeated}));
  }
  EXPECT_EQ(fleet[2].renew(first), TicketStatus::repeated);
  fleet.settle();
  EXPECT_EQ(fleet[0].check("slots", {{"user", "alice"}}).reason, Reason::busy);
}

TEST_P(Tickets, AFailureCountsOnceOnWhicheverNodesItIsRepeated) {
  fleet.reload(R"(
    limits: {db: {concurrency: 99, ticket_ttl: 1s}, learned: {rate: 99/s, adapt: {signal: latency}}}
    breakers: {stock: {min_calls: 20, slow_call: 1s}, paused: {}}
    policies: {retried: {breaker: stock, retry: {}}, held: {limits: db, breaker: stock}})");
  const struct {
    const char* policy;
    Report report;
    Micros delay;
  } rows[] = {{"retried", failure, 0s},
              {"stock", success, 2s},
              {"held", failure, 0s},
              {"learned", success, 0s},
              {"paused", Report::throttled(0s), 0s}};
  std::vector<std::pair<std::string, Report>> reported;
  for (const auto& row : rows) {
    std::vector<std::string> texts(4);
    for (std::string& text : texts) text = ticket(row.policy);
    fleet.advance(row.delay);
    for (const std::string& text : texts) {
      EXPECT_EQ(fleet[0].report(text, row.report).status, TicketStatus::ok) << row.policy;
      reported.emplace_back(text, row.report);
    }
  }
  // The slots would have lapsed by now.
  fleet.advance(2s);
  for (const auto& [text, report] : reported) {
    for (std::size_t node = 0; node < 3; ++node)
      EXPECT_EQ(fleet[node].report(text, report), (Receipt{.status = TicketStatus::repeated}));
  }
  fleet.settle();
  EXPECT_TRUE(fleet[0].check("stock"));
}

TEST_P(Tickets, ARepeatIsNoticedHoweverManyReportsComeBetween) {
  const std::string first = ticket("stock");
  fleet[0].report(first, failure);
  for (store::TicketId other = 0; other < 70'000; ++other)
    fleet[0].engine().seen_reports().probably_first(other);
  EXPECT_EQ(fleet[0].report(first, failure).status, TicketStatus::repeated);
}

TEST_P(Tickets, OneThatWasMadeTextCountsOnceThoughItIsAlsoReportedAsItIs) {
  const Decision decision = fleet[0].check("stock");
  fleet[1].report(decision.ticket.detach(), failure);
  fleet[0].finish(decision.ticket, failure);
  fleet.settle();
  EXPECT_TRUE(fleet[0].check("stock"));
}

TEST(Ticket, ASuccessAndOneThatWasNeverTextCostNoRoundTrip) {
  Fleet fleet{shop, 1};
  const std::int64_t before = fleet.redis().calls("evalsha");
  fleet[0].report(fleet[0].check("stock").ticket.detach(), success);
  fleet[0].call("stock", failure);
  EXPECT_EQ(fleet.redis().calls("evalsha"), before);
}

TEST(Ticket, AFailureCountsOnceOnItsNodeWhileRedisIsAway) {
  Fleet fleet{shop, 1};
  fleet.kill_redis();
  fleet.settle();
  for (int i = 0; i < 2; ++i) {
    const std::string text = fleet[0].check("stock").ticket.detach();
    EXPECT_EQ(fleet[0].report(text, failure).status, TicketStatus::ok);
    EXPECT_EQ(fleet[0].report(text, failure).status, TicketStatus::repeated);
  }
  EXPECT_EQ(fleet[0].check("stock").reason, Reason::open);
}

TEST_P(Tickets, ALapsedOneFreesOnlyWhatItStillHoldsButItsResultCounts) {
  const std::vector<std::string> late{ticket("slots"), ticket("slots", "bob")};
  fleet.advance(4s);
  EXPECT_EQ(fleet[1].renew(late[1]), TicketStatus::ok);
  fleet.advance(1s);
  ASSERT_NE(ticket("db"), "");
  EXPECT_EQ(fleet[1].renew(late[0]), TicketStatus::lapsed);
  EXPECT_EQ(fleet[1].report(late[0], failure).status, TicketStatus::lapsed);
  EXPECT_EQ(fleet[1].report(late[1], failure).status, TicketStatus::ok);
  EXPECT_EQ(ticket("db"), "");
  EXPECT_EQ(fleet[0].check("site", {}, 0).remaining, 2);
  fleet.settle();
  EXPECT_EQ(fleet[0].check("stock").reason, Reason::open);
}

TEST_P(Tickets, OneFreesItsSlotsOnANodeWhoseRulesKnowNothingOfThem) {
  const std::string held = ticket("all");
  fleet.reload("limits: {other: {rate: 1/s}}");
  EXPECT_EQ(fleet[1].report(held, failure), Receipt{});
  fleet.reload(shop);
  EXPECT_NE(ticket("all"), "");
}

TEST(Ticket, AnyChangeToItsTextIsNoticed) {
  Fleet fleet{shop, Fleet::in_memory};
  const rules::Rulebook& book = fleet[0].engine().rules();
  const std::string text = fleet[0].check("all", {{"user", "alice"}}).ticket.detach();
  EXPECT_EQ(engine::Stub::parse(text, book).value().text(), text);
  for (std::size_t i = 0; i < text.size(); ++i) {
    EXPECT_FALSE(engine::Stub::parse(text.substr(0, i), book));
    for (const char other : {'A', 'B', 'g', '_', '=', ' '}) {
      std::string garbled = text;
      garbled[i] = other;
      EXPECT_EQ(engine::Stub::parse(garbled, book).has_value(), garbled == text) << garbled;
    }
  }
  EXPECT_FALSE(engine::Stub::parse(text + "A", book));
}

TEST_P(Tickets, RetriesBackOffWithJitterUntilTheAttemptsAreSpent) {
  std::set<std::chrono::milliseconds> pauses;
  for (const auto& [attempt, ceiling] : {std::pair{1, 1000ms}, {2, 2000ms}, {3, 3000ms}}) {
    for (int i = 0; i < 10; ++i) {
      const Receipt receipt = fail_attempt(attempt);
      EXPECT_TRUE(receipt.retry);
      EXPECT_THAT(receipt.retry_after, testing::AllOf(testing::Ge(ceiling / 2), testing::Le(ceiling)));
      pauses.insert(receipt.retry_after);
    }
    fleet.advance(1s);
  }
  EXPECT_GT(pauses.size(), 20);
  EXPECT_EQ(fail_attempt(4), Receipt{});
  EXPECT_EQ(fail_attempt(1, 0, success), Receipt{});
  EXPECT_EQ(fail_attempt(1, 0, ignore), Receipt{});
  EXPECT_EQ(fail_attempt(1, 0, Report::throttled(1min)).retry_after, 1min);
  EXPECT_THROW(fail_attempt(0), RequestError);
}

TEST_P(Tickets, RetriesKeepToTheBudgetOrTheFloorWhicheverIsMore) {
  const auto retries_in_ten_seconds = [&](int first_attempts) {
    fleet.leap(1min);
    int retries = 0;
    for (int i = 0; i < first_attempts; ++i) {
      for (int attempt = 1; fail_attempt(attempt, i + attempt).retry; ++attempt) ++retries;
      fleet.advance(Micros{10s} / first_attempts);
    }
    return retries;
  };
  EXPECT_EQ(retries_in_ten_seconds(30), 90);
  // The floor is a bucket, and starts full.
  EXPECT_THAT(retries_in_ten_seconds(200), testing::AllOf(testing::Ge(100), testing::Le(110)));
  EXPECT_THAT(retries_in_ten_seconds(3000), testing::AllOf(testing::Ge(590), testing::Le(610)));
}

TEST_P(Tickets, NoRetryIsGrantedIntoAnOpenBreaker) {
  const std::string held = ticket("all");
  fleet[0].report(ticket("stock"), Report::throttled(1min));
  EXPECT_FALSE(fleet[0].report(held, failure).retry);
}

}  // namespace
}  // namespace penstock::tests
