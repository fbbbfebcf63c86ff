// The Redis protocol, byte for byte. tests/stacks has real clients.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "client.hpp"
#include "rules/name.hpp"
#include "support/penstock_server.hpp"
#include "support/redis_server.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using server::Protocol;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* resp_limits = R"(
  limits:
    it: {rate: 5/h, per: user}
    paced: {rate: 1/h, burst: 9, algorithm: leaky-bucket, max_wait: 1day}
    slot: {concurrency: 1}
    none: {rate: unlimited}
  breakers: {stock: {fallback: {left: 0}}}
  policies: {again: {retry: {attempts: 2}}})";

/// Sends lines, and returns all their replies with a space for each line end.
std::string ask(Client& client, std::string_view lines) {
  client.send(fmt::format("{}\r\nECHO the-end\r\n", lines));
  std::string replies = client.read_until("$7\r\nthe-end\r\n");
  std::erase(replies, '\r');
  std::ranges::replace(replies, '\n', ' ');
  return replies.substr(0, replies.find(" $7 the-end"));
}

std::string ticket_in(const std::string& decision) {
  std::istringstream words{decision.substr(decision.rfind('$', decision.rfind('$') - 1))};
  std::string ticket;
  words >> ticket >> ticket;
  return ticket;
}

TEST(Resp, ChecksRefundsAndCharges) {
  const LocalServer server{resp_limits};
  Client client{server.port(Protocol::resp)};
  const std::pair<const char*, const char*> rows[] = {
      {"*6\r\n$8\r\nps.check\r\n$2\r\nit\r\n$4\r\nuser\r\n$3\r\n\r\n \r\n$4\r\ncost\r\n$1\r\n2",
       "*11 :1 $2 ok $2 it :5 :3 :0 :1440000 :0 :0 $-1 $-1"},
      {"PS.CHARGE it user a cost 6", "*11 :1 $2 ok $2 it :5 :0 :0 :4320000 :0 :0 $-1 $-1"},
      {"PS.CHECK it user a", "*11 :0 $7 limited $2 it :5 :0 :1440000 :4320000 :0 :0 $-1 $-1"},
      {"PS.REFUND it user a cost 9", "*11 :1 $2 ok $2 it :5 :5 :0 :0 :0 :0 $-1 $-1"},
      {"PS.CHECK it user a cost 6", "*11 :0 $9 too_large $2 it :5 :5 $-1 :0 :0 :0 $-1 $-1"},
      {"PS.CHECK none", "*11 :1 $2 ok $-1 $-1 $-1 :0 :0 :0 :0 $-1 $-1"},
      {"PS.CHECK paced\nPS.CHECK paced", "$5 paced :9 :7 :0 :7200000 :3600000 :0"},
      {"PS.CHECK it", R"(-ERR limit "it" needs the attribute "user")"},
      {"PS.CHECK it user", "-ERR write PS.CHECK name [attribute value]..."},
      {"PS.CHECK it user a cost -1", "-ERR cost must be"},
      {"PS.CHECK tt", "-ERR there is no policy"},
      {"*1\r\n$6\r\nx\r\n+OK", R"(-ERR unknown command "x\r\n+OK")"},
      {"HELLO 4", "-NOPROTO"},
      {"PS.CHECK none\nHELLO 3\nPS.CHECK none", "$-1 $-1 %7 $6 server"},
      {"PS.CHECK none", "*11 :1 $2 ok _ _ _ :0 :0 :0 :0 _ _"},
  };
  for (const auto& [lines, replies] : rows) EXPECT_THAT(ask(client, lines), HasSubstr(replies)) << lines;
}

TEST(Resp, ReportsAndRenews) {
  const LocalServer server{resp_limits};
  Client client{server.port(Protocol::resp)};
  const std::string slot = ticket_in(ask(client, "PS.CHECK slot"));
  EXPECT_THAT(ask(client, "PS.CHECK slot"), StartsWith("*11 :0 $4 busy"));
  EXPECT_EQ(ask(client, "PS.RENEW " + slot), "$2 ok");
  EXPECT_THAT(ask(client, fmt::format("PS.REPORT {} success latency_ms 5\nPS.CHECK slot", slot)),
              StartsWith("*3 :0 :0 $2 ok *11 :1"));
  EXPECT_EQ(ask(client, "PS.RENEW " + slot), "$8 repeated");

  EXPECT_THAT(ask(client, fmt::format("PS.REPORT {} failure", ticket_in(ask(client, "PS.CHECK again")))),
              StartsWith("*3 :1"));
  EXPECT_THAT(
      ask(client, fmt::format("PS.REPORT {} failure", ticket_in(ask(client, "PS.CHECK again attempt 2")))),
      StartsWith("*3 :0"));
  const std::string call = ticket_in(ask(client, "PS.CHECK stock"));
  EXPECT_THAT(ask(client, fmt::format("PS.REPORT {} fine", call)), StartsWith("-ERR outcome"));
  EXPECT_THAT(ask(client, fmt::format("PS.REPORT {} throttled retry_after_ms 900\nPS.CHECK stock", call)),
              testing::AllOf(HasSubstr("*11 :0 $4 open"), testing::EndsWith(R"({"left":0})")));
  EXPECT_THAT(ask(client, "PS.RENEW x"), StartsWith("-ERR this is not a ticket"));
}

TEST(Resp, ThrottlesByNumbersThatComeWithEachCall) {
  const LocalServer server{resp_limits};
  Client client{server.port(Protocol::resp)};
  const std::pair<const char*, const char*> rows[] = {
      {"CL.THROTTLE k 2 1 10 3", "*5 :0 :3 :0 :-1 :30"},
      {"CL.THROTTLE k 2 1 10", "*5 :1 :3 :0 :10 :30"},
      {"CL.THROTTLE k 2 1 10 0", "*5 :0 :3 :0 :-1 :30"},
      {"CL.THROTTLE k 2 1 10 -1", "*5 :0 :3 :1 :-1 :20"},
      {"CL.THROTTLE k 9 1 10", "*5 :0 :10 :7 :-1 :30"},
      {"SELECT 1\nCL.THROTTLE k 9 1 10", "+OK *5 :0 :10 :9 :-1 :10"},
      {"CL.THROTTLE k 2 1", "-ERR write CL.THROTTLE"},
      {"CL.THROTTLE k 2 0 10", "-ERR count must be"},
      {"CL.THROTTLE k 2 1 1.5", "-ERR period must be"},
      {"CL.THROTTLE k 9223372036854775807 1 1", "-ERR max_burst must be"},
      {"CL.THROTTLE k 999999999999 1 10",
       R"(-ERR limit "CL.THROTTLE": the bucket would take over 100 years)"},
  };
  for (const auto& [lines, replies] : rows) EXPECT_THAT(ask(client, lines), StartsWith(replies)) << lines;
}

/// The cases of redis-cell's and throttled's own tests. They are not part of this repository.
TEST(Resp, ThrottlesAsRedisCellDoes) {
  const char* chosen = std::getenv("PENSTOCK_GCRA_CASES");
  std::ifstream table{chosen != nullptr ? chosen
                                        : PENSTOCK_SOURCE_DIR "/../shared/data/gcra/cl_throttle.tsv"};
  if (!table) GTEST_SKIP() << "set PENSTOCK_GCRA_CASES to the table of redis-cell's cases";
  LocalServer server{resp_limits};
  Client client{server.port(Protocol::resp)};
  std::string line;
  std::getline(table, line);
  int rows = 0;
  for (; std::getline(table, line); ++rows) {
    std::istringstream words{line};
    const std::vector<std::string> row{std::istream_iterator<std::string>{words}, {}};
    server.now = Instant{std::chrono::milliseconds{std::stoi(row.at(5))}};
    EXPECT_EQ(ask(client, fmt::format("CL.THROTTLE {} {} {} {} {}", row[0], row[2], row[3], row[4], row[6])),
              fmt::format("*5 :{} :{} :{} :{} :{}", row[7], row[8], row[9], row.at(13), row[12]))
        << line;
  }
  EXPECT_EQ(rows, 20);
}

TEST(Resp, EverNewNumbersAddNoNamesAndLoseNoCount) {
  const LocalServer server{resp_limits};
  Client client{server.port(Protocol::resp)};
  ask(client, "CL.THROTTLE k 9 1 1");
  const std::size_t names = rules::intern("before the new numbers").id;
  std::string lines;
  for (int burst = 10'000; burst < 15'000; ++burst)
    lines += fmt::format("CL.THROTTLE k {} 1 {}\n", burst, burst);
  EXPECT_THAT(ask(client, lines), HasSubstr("*5 :0 :15000 :9999 "));
  EXPECT_EQ(rules::intern("after the new numbers").id, names + 1);
}

TEST(Resp, APipelineOnRedisKeepsItsOrderAndSurvivesItsClientAndRedis) {
  support::RedisServer redis;
  const support::PenstockServer server{
      {"--redis", redis.url(), "--store-timeout", "30s", "--resp", "127.0.0.1:0"}};
  std::string lines;
  std::string replies;
  for (int i = 0; i < 5000; ++i) {
    lines += fmt::format("CL.THROTTLE k{} {} 1 3600\nPING {}\n", i, i, i);
    replies += fmt::format("*5 :0 :{} :{} :-1 :3600 ${} {} ", i + 1, i, std::to_string(i).size(), i);
  }
  Client{server.port("redis")}.send("CL.THROTTLE gone 1 1 1\r\n");
  Client client{server.port("redis")};
  EXPECT_EQ(ask(client, lines) + " ", replies);
  redis.kill();
  EXPECT_EQ(ask(client, "CL.THROTTLE k0 0 1 3600").substr(0, 6), "*5 :1 ") << "k0 is spent";
  EXPECT_THAT(ask(client, "CL.THROTTLE other 0 1 3600"), StartsWith("*5 :0 "));
}

TEST(Resp, ATransactionRunsAtExecOrNotAtAll) {
  const LocalServer server{resp_limits};
  Client client{server.port(Protocol::resp)};
  EXPECT_EQ(ask(client, "MULTI\nCL.THROTTLE k 0 1 1\nDISCARD"), "+OK +QUEUED +OK");
  std::string many;
  for (int i = 0; i <= 10'000; ++i) many += "CL.THROTTLE k 0 1 1\n";
  EXPECT_THAT(ask(client, "MULTI\n" + many + "EXEC"), HasSubstr("1 MiB -EXECABORT"));
  EXPECT_EQ(ask(client, "MULTI\nCL.THROTTLE k 0 1 1\nPING\nEXEC\nEXEC"),
            "+OK +QUEUED +QUEUED *2 *5 :0 :1 :0 :-1 :1 +PONG -ERR send MULTI first");
}

TEST(Resp, WithATokenNothingRunsBeforeAuth) {
  const LocalServer server{resp_limits, {.token = "s3cret"}};
  for (const char* login : {"AUTH s3cret", "AUTH default s3cret", "HELLO 3 AUTH default s3cret SETNAME a"}) {
    Client client{server.port(Protocol::resp)};
    const std::string replies =
        ask(client,
            fmt::format("PS.CHARGE it user a\nMULTI\nHELLO 3\nAUTH s3creT\nHELLO 2 AUTH a b\nINFO\n{}\n"
                        "CLIENT SETINFO LIB-NAME a\nCLIENT MAINT_NOTIFICATIONS ON\nPS.CHECK it user a cost 0",
                        login));
    EXPECT_THAT(replies, testing::MatchesRegex(
                             "(-NOAUTH [^-]*){3}(-WRONGPASS [^-]*){2}-NOAUTH .*OK -ERR .* :5 :5 .*"));
  }
}

TEST(Resp, MalformedOversizedOrSlowInputIsToldWhyAndCutOff) {
  const LocalServer server{resp_limits, {.transfer_timeout = 500ms}};
  const std::string spend = "\r\nPS.CHARGE it user a\r\n";
  const std::pair<std::string, const char*> rows[] = {
      {"POST / HTTP/1.1\r\nHost: localhost\r\n" + spend, "not HTTP"},
      {"\x16\x03\x01" + spend, "without TLS"},
      {"*-1" + spend, "not a whole number"},
      {"*1\r\n:1" + spend, "array of bulk strings"},
      {"*1\r\n$1\r\nab" + spend, "longer than its length"},
      {"*257" + spend, "256 words"},
      {"*1\r\n$65537" + spend, "64 KiB"},
      {"*1\r\n$99999999999999999999999", "64 KiB"},
      {std::string(100'000, 'x') + spend, "64 KiB"},
      {"ECHO \"a b\"" + spend, "quotes"},
      {"*2\r\n$4\r\nECHO\r\n$2\r\na", "did not arrive in time"},
  };
  for (const auto& [bytes, cause] : rows) {
    Client client{server.port(Protocol::resp)};
    client.send("PING\r\n" + bytes);
    EXPECT_THAT(client.read_to_end(),
                testing::AllOf(StartsWith("+PONG\r\n-ERR Protocol error"), HasSubstr(cause)));
  }
  Client client{server.port(Protocol::resp)};
  EXPECT_THAT(ask(client, "PS.CHECK it user a cost 0"), HasSubstr(":5 :5"));
}

TEST(Resp, AnIdleConnectionStaysOpenButALargeIdleTransactionFails) {
  const LocalServer server{resp_limits, {.token = "s3cret", .transfer_timeout = 1s, .idle_timeout = 500ms}};
  Client small{server.port(Protocol::resp)};
  Client large{server.port(Protocol::resp)};
  small.send("AUTH s3cret\r\nMULTI\r\nPING\r\n");
  large.send("AUTH s3cret\r\nMULTI\r\nECHO " + std::string(20'000, 'x') + "\r\n");
  small.read_until("+QUEUED\r\n");
  large.read_until("+QUEUED\r\n");
  for (int timeouts = 0; timeouts < 2; ++timeouts)
    EXPECT_EQ(Client{server.port(Protocol::resp)}.read_to_end(), "") << "one without the token is closed";
  EXPECT_EQ(ask(small, "EXEC"), "*1 +PONG");
  EXPECT_THAT(ask(large, "EXEC"), HasSubstr("EXECABORT nothing was run: a large transaction was left idle"));
}

TEST(Resp, AConnectionIsProbedForAPeerThatHasVanished) {
  const LocalServer server{resp_limits};
  Client client{server.port(Protocol::resp)};
  ask(client, "PING");
  const auto option = [](int socket, int level, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    ::getsockopt(socket, level, name, &value, &size);
    return value;
  };
  std::vector<int> idle_seconds;
  for (int socket = 0; socket < 1024; ++socket) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    if (::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
        ntohs(address.sin_port) == server.port(Protocol::resp) &&
        option(socket, SOL_SOCKET, SO_ACCEPTCONN) == 0 && option(socket, SOL_SOCKET, SO_KEEPALIVE) != 0) {
      idle_seconds.push_back(option(socket, IPPROTO_TCP, TCP_KEEPIDLE));
    }
  }
  EXPECT_THAT(idle_seconds, testing::ElementsAre(300));
}

TEST(Resp, SharesTheBoundOnConnectionsAndDrains) {
  LocalServer server{resp_limits, {.max_connections = 2}};
  Client idle{server.port(Protocol::resp)};
  Client halfway{server.port(Protocol::resp)};
  halfway.send("PING\r\nPI");
  halfway.read_until("+PONG\r\n");
  EXPECT_THAT(Client{server.port(Protocol::resp)}.read_to_end(), HasSubstr("max number of clients"));
  EXPECT_EQ(Client{server.port()}.receive().status, 503);

  server.stop();
  EXPECT_EQ(idle.read_to_end(), "");
  halfway.send("NG\r\n");
  EXPECT_EQ(halfway.read_to_end(), "+PONG\r\n");
}

}  // namespace
}  // namespace penstock::tests
