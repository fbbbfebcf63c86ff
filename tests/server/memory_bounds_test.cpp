// Replies and transactions stay within their bounds, and what is refused charges nothing.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <deque>

#include "client.hpp"
#include "rules/load.hpp"
#include "server/protocol.hpp"
#include "support/process.hpp"

namespace penstock::tests {
namespace {

using server::Protocol;
using testing::HasSubstr;

std::string rules_with_a_large_fallback() {
  return fmt::format(R"(
    limits: {{it: {{rate: 100000/366day}}}}
    breakers: {{stock: {{fallback: {}}}}})",
                     std::string(65'000, 'x'));
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

/// One check of `it`, and then the others.
std::string batch_of(std::string_view name, int others) {
  return R"([{"name":"it"})" + repeated(fmt::format(R"(,{{"name":"{}"}})", name), others) + "]";
}

/// The same as a transaction. Returns the first line of the reply to EXEC.
std::string exec_of(Client& client, std::string_view name, int others) {
  client.send("MULTI\r\nPS.CHECK it\r\n" + repeated(fmt::format("PS.CHECK {}\r\n", name), others) +
              "EXEC\r\n");
  client.read(std::string_view{"+OK\r\n"}.size() + ((others + 1) * std::string_view{"+QUEUED\r\n"}.size()));
  return client.read_until("\r\n");
}

TEST(MemoryBounds, ARequestWhoseReplyCouldBeTooLargeIsRefused) {
  on_both_stores(rules_with_a_large_fallback(), [](const support::PenstockServer& server) {
    ASSERT_EQ(Client{server.port("admin")}.call("POST /v1/trip/stock").status, 200);
    Client http{server.port()};
    const Response refusal = http.call("POST /v1/check", batch_of("stock", 9999));
    EXPECT_EQ(refusal.status, 413);
    EXPECT_THAT(refusal.body.substr(0, 500), HasSubstr("could exceed 16 MiB"));
    Client resp{server.port("redis")};
    EXPECT_THAT(exec_of(resp, "stock", 9999), HasSubstr("EXECABORT nothing was run: the reply could exceed"));
    EXPECT_THAT(http.call("GET /v1/check/it?cost=0").body, HasSubstr(R"("remaining":100000,)"));

    EXPECT_GT(http.call("POST /v1/check", batch_of("stock", 20)).body.size(), 20 * 65'000);
    EXPECT_EQ(exec_of(resp, "stock", 20), "*21\r\n");
  });
}

TEST(MemoryBounds, APipelinesRepliesLeaveInPieces) {
  engine::Engine engine{rules::parse({.text = rules_with_a_large_fallback()}),
                        {.log = [](LogLevel, std::string_view) {}}};
  server::Commons commons{engine, {}};
  server::http::Context context{commons, nullptr};
  const auto conversation = converse(Protocol::resp, context, {});
  std::size_t largest_piece = 0;
  const auto exchange = [&](const std::string& bytes) {
    std::ranges::copy(bytes, conversation->space().begin());
    conversation->received(bytes.size());
    std::string replies;
    for (server::Awaits awaits = server::Awaits::room; awaits == server::Awaits::room;) {
      std::string piece;
      awaits = conversation->advance(piece);
      largest_piece = std::max(largest_piece, piece.size());
      replies += piece;
    }
    return replies;
  };
  std::string ticket = exchange("PS.CHECK stock\r\n");
  ticket.resize(ticket.rfind("\r\n$-1"));
  exchange(fmt::format("PS.REPORT {} throttled retry_after_ms 3600000\r\n",
                       ticket.substr(ticket.rfind('\n') + 1)));

  const std::string replies = exchange(repeated("PS.CHECK stock\r\nPING\r\n", 100));
  EXPECT_EQ(std::ranges::count(replies, 'x'), 100 * 65'000);
  EXPECT_EQ(std::ranges::count(replies, '+'), 100);
  EXPECT_LT(largest_piece, 140'000);
}

TEST(MemoryBounds, AReplyThatIsNotReadCountsUntilItsClientGoes) {
  LocalServer server{rules_with_a_large_fallback(),
                     {.max_reply_memory = std::size_t{16} << 20U, .admin = "127.0.0.1:0"}};
  ASSERT_EQ(Client{server.port(Protocol::admin)}.call("POST /v1/trip/stock").status, 200);
  std::optional<Client> deaf{server.port()};
  deaf->start("POST /v1/check", batch_of("stock", 250));
  deaf->read(1);

  Client http{server.port()};
  Client resp{server.port(Protocol::resp)};
  EXPECT_EQ(http.call("POST /v1/check", batch_of("it", 1000)).status, 503);
  EXPECT_THAT(exec_of(resp, "it", 1000), HasSubstr("too many large replies"));
  EXPECT_EQ(server.count(store::Incident::buffers_full), 2);
  EXPECT_THAT(http.call("GET /v1/check/it").body, HasSubstr(R"("remaining":99998,)"));

  deaf.reset();
  EXPECT_TRUE(
      support::eventually([&] { return http.call("POST /v1/check", batch_of("it", 1000)).status == 200; }));
}

TEST(MemoryBounds, AReplyThatHasBeenSentCountsNoLonger) {
  const LocalServer server{rules_with_a_large_fallback(), {.max_reply_memory = 100'000}};
  std::deque<Client> idle;
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(idle.emplace_back(server.port()).call("POST /v1/check", batch_of("it", 150)).status, 200);
    EXPECT_EQ(exec_of(idle.emplace_back(server.port(Protocol::resp)), "it", 150), "*151\r\n");
  }
}

TEST(MemoryBounds, IdleTransactionsCountAsWhatTheyHoldAndRefuseNoBody) {
  LocalServer server{"limits: {it: {rate: 5/s}}",
                     {.max_body_memory = 100'000, .max_transaction_memory = 1'000'000}};
  std::deque<Client> idle;
  const auto opens_one = [&] {
    Client& client = idle.emplace_back(server.port(Protocol::resp));
    client.send("MULTI\r\n" + repeated("PS.CHECK it user someone-or-other\r\n", 500));
    const std::string all_queued = "+OK\r\n" + repeated("+QUEUED\r\n", 500);
    return client.read(all_queued.size()) == all_queued;
  };
  while (idle.size() < 256 && opens_one()) {
  }
  EXPECT_THAT(idle.size(), testing::AllOf(testing::Gt(20), testing::Lt(50)));
  EXPECT_EQ(server.count(store::Incident::buffers_full), 1);
  EXPECT_EQ(Client{server.port()}.call("POST /v1/check/it", std::string(20'000, ' ') + "{}").status, 200);
}

}  // namespace
}  // namespace penstock::tests
