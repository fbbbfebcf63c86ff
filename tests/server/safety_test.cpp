// Who may use the listener, and what happens at each bound.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "client.hpp"
#include "server/http/guard.hpp"
#include "support/process.hpp"
#include "support/redis_server.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using support::eventually;
using testing::HasSubstr;

constexpr const char* limits = R"(
  limits:
    it: {rate: 100/h}
    hourly: {rate: 1/h, burst: 9, algorithm: leaky-bucket, max_wait: 1day}
    soon: {rate: 1/300ms, burst: 9, algorithm: leaky-bucket})";

bool comes_to_have(const LocalServer& server, std::string_view name, int remaining) {
  return eventually([&] {
    const Response look = Client{server.port()}.call(fmt::format("GET /v1/check/{}?cost=0", name));
    return look.body.find(fmt::format("\"remaining\":{},", remaining)) != std::string::npos;
  });
}

TEST(Safety, WithoutATokenAWebPageCannotSpendLimits) {
  const LocalServer server{limits, {.allowed_hosts = {"limits.example"}}};
  Client client{server.port()};
  const std::pair<const char*, int> rows[] = {
      {"Host: 127.0.0.1:1\r\n", 200},
      {"Host: [::1]:1\r\n", 200},
      {"Host: Limits.Example:1\r\n", 200},
      {"Host: evil.example\r\n", 403},
      {"Host: localhost.evil.example\r\n", 403},
      {"Host: 127.0.0.1.evil.example:1\r\n", 403},
      {"Host: localhost:1\r\nOrigin: http://localhost:1\r\n", 200},
      {"Host: localhost:1\r\nOrigin: http://localhost:2\r\n", 403},
      {"Origin: null\r\n", 403},
      {"Sec-Fetch-Site: none\r\n", 200},
      {"sec-fetch-site: cross-site\r\n", 403},
      {"Sec-Fetch-Site: same-site\r\n", 403},
  };
  for (const auto& [headers, status] : rows)
    EXPECT_EQ(client.call("GET /v1/check/it", "", headers).status, status) << headers;
  EXPECT_TRUE(comes_to_have(server, "it", 95));
}

TEST(Safety, BeyondLoopbackAHostIsOursIfNoWebPageCouldOwnIt) {
  const server::http::Guard guard{{.no_auth = true}, server::Reach::beyond};
  const auto accepts = [&](const char* host) {
    server::http::Request request;
    request.host = host;
    return !guard.refusal(request);
  };
  EXPECT_TRUE(accepts("192.0.2.7:7420"));
  EXPECT_TRUE(accepts("penstock:7420"));
  EXPECT_FALSE(accepts("evil.example:7420"));
}

TEST(Safety, WithATokenOnlyHealthIsOpen) {
  const LocalServer server{limits, {.token = "s3cret"}};
  Client client{server.port()};
  for (const char* headers : {"", "Authorization: Bearer s3cre\r\n", "Authorization: Bearer s3creT\r\n",
                              "Authorization: Basic  s3cret\r\n"}) {
    const Response response = client.call("GET /v1/check/nope", "", headers);
    EXPECT_EQ(response.status, 401) << headers;
    EXPECT_EQ(response.header("WWW-Authenticate"), "Bearer");
  }
  EXPECT_EQ(
      client.call("GET /v1/check/it", "", "Host: any.example\r\nAuthorization: bearer s3cret\r\n").status,
      200);
  EXPECT_EQ(client.call("GET /healthz").status, 200);
}

TEST(Safety, MalformedOrOversizedInputIsToldWhyAndCutOff) {
  const LocalServer server{limits};
  const std::string post = "POST /v1/check/it HTTP/1.1\r\n";
  const std::pair<std::string, int> rows[] = {
      {"\x16\x03\x01 hello\r\n\r\n", 400},
      {"GET /v1/check/it HTTP/2.0\r\n\r\n", 400},
      {post + "no colon\r\n\r\n", 400},
      {post + "Content-Length: -1\r\n\r\n", 400},
      {post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}", 400},
      {post + "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}", 400},
      {post + "Transfer-Encoding: gzip\r\n\r\n", 400},
      {post + "X: " + std::string(100'000, 'x') + "\r\n\r\n", 431},
      {"GET /" + std::string(100'000, 'x'), 431},
      {post + "Content-Length: 1048577\r\n\r\n" + std::string(1'048'577, ' '), 413},
      {post + "Transfer-Encoding: chunked\r\n\r\n100001\r\n", 413},
  };
  for (const auto& [bytes, status] : rows) {
    Client client{server.port()};
    client.send(bytes);
    EXPECT_EQ(client.receive().status, status) << bytes.substr(0, 80);
    EXPECT_EQ(client.receive().status, 0);
  }
  Client client{server.port()};
  const std::string large_header = "X: " + std::string(32'000, 'x') + "\r\n";
  EXPECT_THAT(client.call("POST /v1/check/it", std::string(1'048'574, ' ') + "{}", large_header).body,
              HasSubstr(R"("remaining":99)"));
}

TEST(Safety, ASlowOrIdleClientIsTimedOut) {
  const LocalServer server{limits, {.transfer_timeout = 100ms, .idle_timeout = 200ms}};
  Client idle{server.port()};
  Client slow{server.port()};
  slow.send("GET /v1/check/it HTTP/1.1\r\nHo");
  EXPECT_EQ(slow.receive().status, 408);
  EXPECT_EQ(idle.receive().status, 0);
}

TEST(Safety, AClientThatNeverReadsHoldsUpNoOtherAndIsDropped) {
  const LocalServer server{limits, {.transfer_timeout = 500ms}};
  std::string pipeline;
  for (int i = 0; i < 400'000; ++i) pipeline += "GET /healthz HTTP/1.1\r\n\r\n";
  Client deaf{server.port()};
  std::jthread flooding{[&] { deaf.send(pipeline); }};
  EXPECT_EQ(Client{server.port()}.call("GET /v1/check/it").status, 200);
  flooding.join();
  int answered = 0;
  while (deaf.receive().status == 200) ++answered;
  EXPECT_LT(answered, 400'000);
}

TEST(Safety, PastTheBoundOnConnectionsAClientIsTurnedAway) {
  LocalServer server{limits, {.max_connections = 1}};
  {
    Client first{server.port()};
    EXPECT_EQ(first.call("GET /healthz").status, 200);
    const Response second = Client{server.port()}.receive();
    EXPECT_EQ(second.status, 503);
    EXPECT_THAT(second.body, HasSubstr("too many connections"));
    EXPECT_EQ(server.count(store::Incident::connections_full), 1);
  }
  EXPECT_TRUE(comes_to_have(server, "it", 100));
}

TEST(Safety, PastTheBoundOnBodiesALargeOneIsRefused) {
  LocalServer server{limits, {.max_body_memory = 100'000}};
  Client client{server.port()};
  for (int i = 0; i < 3; ++i)
    EXPECT_EQ(client.call("POST /v1/check/it", std::string(99'998, ' ') + "{}").status, 200);
  EXPECT_THAT(client.call("POST /v1/check/it", std::string(99'999, ' ') + "{}").body,
              HasSubstr("too many large bodies"));
  EXPECT_EQ(server.count(store::Incident::buffers_full), 1);
}

TEST(Safety, PastTheBoundOnHeldAnswersOnlyARequestThatWouldWaitIsRefused) {
  LocalServer server{limits, {.max_held = 1, .transfer_timeout = 2s}};
  std::optional<Client> held{server.port()};
  EXPECT_EQ(held->call("GET /v1/check/hourly").status, 200);
  held->start("GET /v1/check/hourly");
  ASSERT_TRUE(comes_to_have(server, "hourly", 7));

  Client other{server.port()};
  EXPECT_EQ(other.call("GET /v1/check/soon").status, 200);
  EXPECT_EQ(server.count(store::Incident::held_answers_full), 0);
  EXPECT_EQ(other.call("GET /v1/check/soon").status, 429);
  EXPECT_EQ(server.count(store::Incident::held_answers_full), 1);
  EXPECT_THAT(other.call("GET /v1/check/hourly?hold=false").body, HasSubstr(R"("wait_ms":7200000)"));

  held.reset();
  Response response;
  EXPECT_TRUE(eventually([&] { return (response = other.call("GET /v1/check/soon")).status == 200; }));
  EXPECT_THAT(response.body, HasSubstr(R"("wait_ms":300)"))
      << "a hang-up frees the place; refusals took no turn";
}

TEST(Safety, StoppingAnswersWhatWasAsked) {
  LocalServer server{limits};
  Client idle{server.port()};
  Client halfway{server.port()};
  Client soon{server.port()};
  Client late{server.port()};
  halfway.send("GET /v1/check/it HTTP/1.1\r\n");
  for (const auto& [client, name] : {std::pair{&late, "hourly"}, std::pair{&soon, "soon"}}) {
    EXPECT_EQ(client->call(fmt::format("GET /v1/check/{}?cost=5", name)).status, 200);
    client->start(fmt::format("GET /v1/check/{}", name));
    ASSERT_TRUE(comes_to_have(server, name, 3));
  }

  server.stop();
  EXPECT_EQ(idle.receive().status, 0);
  EXPECT_THAT(late.receive().body, HasSubstr("before this request's turn"));
  halfway.send("\r\n");
  EXPECT_EQ(halfway.receive().header("Connection"), "close");
  EXPECT_EQ(soon.receive().status, 200);
}

TEST(Safety, TheAdminListenerAnswersUntilTheLastClientHasDrained) {
  LocalServer server{limits, {.threads = 2, .admin = "127.0.0.1:0"}};
  Client scraper{server.port(server::Protocol::admin)};
  EXPECT_EQ(scraper.call("GET /metrics").status, 200);
  Client idle{server.port()};
  Client halfway{server.port()};
  EXPECT_EQ(idle.call("GET /healthz").status, 200);
  halfway.send("GET /healthz HTTP/1.1\r\n\r\nGET /v1/check/it HTTP/1.1\r\n");
  EXPECT_EQ(halfway.receive().status, 200);

  server.stop();
  EXPECT_EQ(idle.receive().status, 0) << "its worker has now drained, and the other has not";
  EXPECT_EQ(scraper.call("GET /metrics").status, 200);
  EXPECT_EQ(Client{server.port(server::Protocol::admin)}.call("GET /v1/status").status, 200);
  halfway.send("\r\n");
  EXPECT_EQ(halfway.receive().status, 200);
  EXPECT_EQ(scraper.receive().status, 0);
}

TEST(Safety, MetricsDoNotWaitForASilentRedis) {
  support::RedisServer redis;
  const support::Scratch scratch;
  const support::PenstockServer server{
      {"--rules", scratch.write("rules.yaml", "{limits: {it: {rate: 1/s}}, queues: {jobs: {policy: it}}}"),
       "--redis", redis.url(), "--store-timeout", "10min"}};
  redis.process().signal(SIGSTOP);
  const auto began = std::chrono::steady_clock::now();
  EXPECT_THAT(Client{server.port("admin")}.call("GET /metrics").body, HasSubstr("penstock_queue_max_length"));
  EXPECT_LT(std::chrono::steady_clock::now() - began, 4s);
}

}  // namespace
}  // namespace penstock::tests
