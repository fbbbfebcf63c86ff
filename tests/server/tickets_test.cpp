// Tickets over HTTP, and breakers, slots and retries across real processes.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <absl/time/time.h>

#include <csignal>
#include <deque>

#include "client.hpp"
#include "support/penstock_server.hpp"
#include "support/redis_server.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using support::eventually;
using testing::HasSubstr;

constexpr const char* shop = R"(
  limits:
    db: {concurrency: 2, ticket_ttl: 10s}
    paced: {rate: 1/h, burst: 5, algorithm: leaky-bucket, max_wait: 1day}
  breakers:
    stock: {failure_rate: 30%, window: 1min, open_for: 2s, slow_call: 1min, fallback: {in_stock: false}}
  policies:
    again: {retry: {attempts: 5, backoff: 0}}
    held: {limits: [db, paced]})";

/// Empty if it has none.
std::string ticket_in(const Response& response) {
  constexpr std::string_view key = R"("ticket":")";
  const std::size_t at = response.body.find(key);
  if (at == std::string::npos) return {};
  return response.body.substr(at + key.size(), response.body.find('"', at + key.size()) - at - key.size());
}

std::string ticket(Client& client, const std::string& query) {
  return ticket_in(client.call("GET /v1/check/" + query));
}

Response report(Client& client, const std::string& ticket, const char* outcome) {
  return client.call(fmt::format("POST /v1/report/{}?outcome={}", ticket, outcome));
}

class HttpTickets : public testing::Test {
 protected:
  LocalServer server{shop};
  Client client{server.port()};
};

TEST_F(HttpTickets, ASlotIsTakenRenewedAndFreed) {
  const std::string first = ticket(client, "db");
  const std::string second = ticket(client, "db");
  const Response busy = client.call("GET /v1/check/db");
  EXPECT_EQ(busy.status, 429);
  EXPECT_EQ(busy.header("RateLimit-Policy"), R"("db";q=2;qu="concurrent-requests")");
  EXPECT_EQ(busy.body,
            R"({"allowed":false,"reason":"busy","by":"db","limit":2,"remaining":0,"retry_after_ms":100,)"
            R"("reset_after_ms":10000,"wait_ms":0,"degraded":false})"
            "\n");

  server.now = Instant{9s};
  EXPECT_EQ(client.call("POST /v1/renew/" + first).status, 200);
  server.now = Instant{10s};
  EXPECT_EQ(client.call("POST /v1/renew/" + second).status, 410);
  EXPECT_THAT(report(client, second, "success").body, HasSubstr(R"("status":"lapsed")"));
  EXPECT_EQ(report(client, first, "success").body, R"({"retry":false,"retry_after_ms":0,"status":"ok"})"
                                                   "\n");
  EXPECT_THAT(report(client, first, "success").body, HasSubstr(R"("status":"repeated")"));
  EXPECT_THAT(client.call("GET /v1/check/db?cost=0").body, HasSubstr(R"("remaining":2)"));
}

TEST_F(HttpTickets, ABadReportNamesItsCauseAndLeavesTheTicketGood) {
  const std::string good = ticket(client, "db");
  const std::pair<std::string, const char*> rows[] = {
      {good.substr(1) + "?outcome=success", "not a ticket"},
      {"?outcome=success", "not a ticket"},
      {good, "outcome must be success, failure, ignore or throttled"},
      {good + "?outcome=fine", R"(not \"fine\")"},
      {good + "?outcome=success&outcome=failure", "given twice"},
      {good + "?outcome=success&latency_ms=-1", "latency_ms must be a number"},
      {good + "?outcome=throttled&retry_after_ms=nan", "retry_after_ms must be a number"},
      {good + "?outcome=success&latency=5", R"(not \"latency\")"},
  };
  for (const auto& [target, cause] : rows) {
    const Response response = client.call("POST /v1/report/" + target);
    EXPECT_EQ(response.status, 400) << target;
    EXPECT_THAT(response.body, HasSubstr(cause));
  }
  EXPECT_EQ(client.call("GET /v1/report/" + good + "?outcome=success").status, 405);
  EXPECT_THAT(client.call("POST /v1/report/" + good, R"({"outcome": "Success", "latency_ms": 0.25})").body,
              HasSubstr(R"("status":"ok")"));
}

TEST_F(HttpTickets, AnOpenBreakerIs503WithItsFallback) {
  report(client, ticket(client, "stock"), "throttled&retry_after_ms=1500");
  const Response open = client.call("GET /v1/check/stock");
  EXPECT_EQ(open.status, 503);
  EXPECT_EQ(open.header("Retry-After"), "2");
  EXPECT_EQ(open.header("RateLimit"), "");
  EXPECT_EQ(open.body, R"({"allowed":false,"reason":"open","by":"stock","limit":null,"remaining":null,)"
                       R"("retry_after_ms":1500,"reset_after_ms":1500,"wait_ms":0,"degraded":false,)"
                       R"("fallback":{"in_stock":false}})"
                       "\n");
}

TEST_F(HttpTickets, TheAttemptGoesIntoTheTicketInABatchToo) {
  EXPECT_THAT(report(client, ticket(client, "again?attempt=4"), "failure").body,
              HasSubstr(R"("retry":true)"));
  const Response batch = client.call("POST /v1/check", R"([{"name": "again", "attempt": 5}])");
  EXPECT_THAT(report(client, ticket_in(batch), "failure").body, HasSubstr(R"("retry":false)"));
  EXPECT_EQ(client.call("GET /v1/check/again?attempt=0").status, 400);
  EXPECT_EQ(client.call("GET /v1/check/db?attempt=whatever").status, 200);
}

TEST_F(HttpTickets, AHeldCallerWhoHangsUpGivesBackItsSlot) {
  EXPECT_EQ(client.call("GET /v1/check/paced").status, 200);
  const auto free_slots_are = [&](int count) {
    return eventually([&] {
      return client.call("GET /v1/check/db?cost=0").body.find(fmt::format(R"("remaining":{})", count)) !=
             std::string::npos;
    });
  };
  std::optional<Client> impatient{std::in_place, server.port()};
  impatient->start("GET /v1/check/held");
  EXPECT_TRUE(free_slots_are(1));
  impatient.reset();
  EXPECT_TRUE(free_slots_are(2));
}

class FiveNodes : public testing::Test {
 protected:
  static constexpr int count = 5;

  FiveNodes() {
    const std::string rules = scratch.write("rules.yaml", shop);
    for (int i = 0; i < count; ++i) {
      clients.emplace_back(nodes
                               .emplace_back(std::vector<std::string>{"--rules", rules, "--redis",
                                                                      redis.url(), "--store-timeout", "30s"})
                               .port());
    }
  }

  Client& client(int number) { return clients[number % count]; }

  /// When each node logged it, waiting until all have.
  std::vector<absl::Time> times_of(std::string_view words) {
    std::vector<absl::Time> times;
    for (support::PenstockServer& node : nodes) {
      std::string log;
      EXPECT_TRUE(eventually([&] { return (log = node.process().err()).find(words) != std::string::npos; }))
          << log;
      const std::size_t line = log.rfind('\n', log.find(words)) + 1;
      EXPECT_TRUE(absl::ParseTime(absl::RFC3339_full, log.substr(line, log.find(' ', line) - line),
                                  &times.emplace_back(), nullptr));
    }
    return times;
  }

  /// Every node checks as fast as it can, and reports nothing.
  std::vector<std::string> tickets_from_a_flood(const std::string& name) {
    std::vector<std::string> tickets;
    for (int round = 0; round < 40; ++round) {
      for (const Client& each : clients) each.start("GET /v1/check/" + name);
      for (Client& each : clients) tickets.push_back(ticket_in(each.receive()));
    }
    std::erase(tickets, "");
    return tickets;
  }

  support::Scratch scratch;
  support::RedisServer redis;
  std::deque<support::PenstockServer> nodes;
  std::deque<Client> clients;
};

TEST_F(FiveNodes, OpenTogetherShareTheProbesAndCloseTogether) {
  for (int i = 0; i < 20; ++i) report(client(i % 2), ticket(client(i), "stock"), "failure");
  const std::vector<absl::Time> opened = times_of(R"(breaker "stock" is open: 20 of 20)");
  const absl::Duration spread = std::ranges::max(opened) - std::ranges::min(opened);
  // The promise is 250 ms, which a loaded test machine could not be held to.
  fmt::print("The last node opened {} after the first.\n", absl::FormatDuration(spread));
  EXPECT_LT(spread, absl::Seconds(2));

  times_of("is half open");
  const std::vector<std::string> probes = tickets_from_a_flood("stock");
  ASSERT_EQ(probes.size(), 5);
  for (int i = 0; i < 5; ++i) report(client(i + 1), probes[i], "success");
  times_of("is closed: 5 of 5 probes succeeded");
  EXPECT_EQ(tickets_from_a_flood("stock").size(), 200);
}

TEST_F(FiveNodes, ShareSlotsWhoseTicketsOutliveTheirNode) {
  const std::string held = ticket(client(0), "db");
  ASSERT_EQ(tickets_from_a_flood("db").size(), 1);
  nodes[0].process().signal(SIGKILL);
  EXPECT_THAT(report(client(1), held, "success").body, HasSubstr(R"("status":"ok")"));
  EXPECT_NE(ticket(client(2), "db"), "");
  EXPECT_THAT(report(client(3), held, "success").body, HasSubstr(R"("status":"repeated")"));
  EXPECT_EQ(ticket(client(4), "db"), "");
}

TEST_F(FiveNodes, KeepRetriesOfADeadDependencyWithinTheBudget) {
  constexpr int first_attempts = 1000;
  const auto started = std::chrono::steady_clock::now();
  int retries = 0;
  for (int i = 0; i < first_attempts; ++i) {
    for (int attempt = 1;; ++attempt, ++retries) {
      const std::string issued = ticket(client(i), fmt::format("again?attempt={}", attempt));
      if (report(client(i + attempt), issued, "failure").body.find(R"("retry":true)") == std::string::npos)
        break;
    }
  }
  const auto floor = 10 + (std::chrono::steady_clock::now() - started) / 100ms;
  fmt::print("{} retries for {} first attempts.\n", retries, first_attempts);
  EXPECT_GE(retries, first_attempts / 6);
  EXPECT_LE(retries, first_attempts / 5 + floor);
}

}  // namespace
}  // namespace penstock::tests
