#include <fmt/core.h>
#include <gmock/gmock.h>

#include "client.hpp"
#include "support/process.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class HttpApi : public testing::Test {
 protected:
  LocalServer server{R"(
    limits:
      slow: {rate: 1/2s}
      user: {rate: 2/h, per: user}
      site: {rate: 10/h}
      quick: {rate: 3/250ms}
      free: {rate: unlimited}
      paced: {rate: 5/s, algorithm: leaky-bucket}
    policies: {buy: {limits: [site, user]}})"};
  Client client{server.port()};
};

TEST_F(HttpApi, ADecisionComesWithItsStatusAndHeaders) {
  const Response allowed = client.call("GET /v1/check/slow");
  EXPECT_EQ(allowed.status, 200);
  EXPECT_EQ(allowed.header("Content-Type"), "application/json");
  EXPECT_EQ(allowed.header("Cache-Control"), "no-store");
  EXPECT_EQ(allowed.header("Retry-After"), "");

  server.now = Instant{500ms};
  const Response refused = client.call("GET /v1/check/slow");
  EXPECT_EQ(refused.status, 429);
  EXPECT_EQ(refused.body, R"({"allowed":false,"reason":"limited","by":"slow","limit":1,"remaining":0,)"
                          R"("retry_after_ms":1500,"reset_after_ms":1500,"wait_ms":0,"degraded":false})"
                          "\n");
  EXPECT_EQ(refused.header("Retry-After"), "2");
  EXPECT_EQ(refused.header("RateLimit"), R"("slow";r=0;t=2)");
  EXPECT_EQ(refused.header("RateLimit-Policy"), R"("slow";q=1;w=2)");
}

TEST_F(HttpApi, TheHeadersDescribeTheLimitThatRefused) {
  EXPECT_EQ(client.call("GET /v1/check/buy?user=a&cost=2").status, 200);
  const Response refused = client.call("GET /v1/check/buy?user=a");
  EXPECT_EQ(refused.header("RateLimit"), R"("user";r=0;t=1800)");
  EXPECT_EQ(refused.header("RateLimit-Policy"), R"("user";q=2;w=3600)");
}

TEST_F(HttpApi, WhatHasNoValueIsNullOrLeftOut) {
  const Response too_large = client.call("GET /v1/check/quick?cost=4");
  EXPECT_EQ(too_large.status, 429);
  EXPECT_THAT(
      too_large.body,
      HasSubstr(R"("reason":"too_large","by":"quick","limit":3,"remaining":3,"retry_after_ms":null)"));
  EXPECT_EQ(too_large.header("Retry-After"), "");
  EXPECT_EQ(too_large.header("RateLimit-Policy"), R"("quick";q=3)");

  const Response unlimited = client.call("GET /v1/check/free");
  EXPECT_THAT(unlimited.body, HasSubstr(R"("by":null,"limit":null,"remaining":null,"retry_after_ms":0)"));
  EXPECT_EQ(unlimited.header("RateLimit"), "");
}

TEST_F(HttpApi, EverySpellingOfAValueIsOneKey) {
  EXPECT_THAT(client.call("GET /v1/check/user?user=a+%C3%A9").body, HasSubstr(R"("remaining":1)"));
  EXPECT_THAT(client.call("POST /v1/check/%75ser", R"({"user": "a \u00e9", "x": null})").body,
              HasSubstr(R"("remaining":0)"));
  EXPECT_THAT(client.call("GET /v1/check/user?&user=42&").body, HasSubstr(R"("remaining":1)"));
  EXPECT_THAT(client.call("POST /v1/check/user?cost=1", R"({"user": 42})").body,
              HasSubstr(R"("remaining":0)"));
}

TEST_F(HttpApi, RefundsAndCharges) {
  EXPECT_THAT(client.call("POST /v1/charge/site?cost=12").body, HasSubstr(R"("allowed":true)"));
  EXPECT_EQ(client.call("GET /v1/check/site").status, 429);
  EXPECT_THAT(client.call("POST /v1/refund/site", R"({"cost": 5})").body, HasSubstr(R"("remaining":3)"));
}

TEST_F(HttpApi, ABatchGivesIndependentDecisionsAndIsNeverHeld) {
  const Response response = client.call("POST /v1/check", R"([
      {"name": "user", "attributes": {"user": "a"}, "cost": 2}, {"name": "user", "attributes": {"user": "a"}},
      {"name": "paced", "cost": 4}, {"name": "paced"}])");
  EXPECT_EQ(response.status, 200);
  EXPECT_THAT(response.body, testing::ContainsRegex(
                                 R"(^\[\{"allowed":true.*\},\{"allowed":false.*"wait_ms":800,[^{]*\}\])"));
  EXPECT_EQ(client.call("POST /v1/check", "[]").body, "[]\n");
}

TEST_F(HttpApi, AnAnswerWithAWaitIsHeldWhileOthersAreServed) {
  EXPECT_EQ(client.call("GET /v1/check/paced").status, 200);
  const auto asked = std::chrono::steady_clock::now();
  client.start("GET /v1/check/paced");
  EXPECT_EQ(Client{server.port()}.call("GET /v1/check/site").status, 200);
  EXPECT_THAT(client.receive().body, HasSubstr(R"("wait_ms":200)"));
  EXPECT_GE(std::chrono::steady_clock::now() - asked, 200ms);
}

TEST_F(HttpApi, BadRequestsNameTheirCauseAndChargeNothing) {
  const struct {
    std::string request;
    std::string body;
    int status;
    const char* cause;
  } rows[] = {
      {"GET /v1/check/bug", "", 404, R"(no policy or limit \"bug\"; did you mean \"buy\"?)"},
      {"GET /v1/check/%22%0d%0a%ff", "", 404, R"(\"\\\"\\r\\n\\xff\")"},
      {"GET /", "", 404, "try /v1/check/NAME"},
      {"GET /v1/check/buy", "", 400, R"(needs the attribute \"user\")"},
      {"GET /v1/check/buy?user=a&user=b", "", 400, "given twice"},
      {"GET /v1/check/buy?user=100%", "", 400, "two hex digits"},
      {"GET /v1/check/buy?user=" + std::string(8193, 'x'), "", 400, "longer than 8192"},
      {"GET /v1/check/site?cost=-1", "", 400, "cost must be a whole number"},
      {"GET /v1/check/site?cost=", "", 400, "cost must be a whole number"},
      {"GET /v1/check/site?hold=maybe", "", 400, "hold must be true or false"},
      {"POST /v1/check/site?cost=1", R"({"cost": 2})", 400, "cost is given twice"},
      {"POST /v1/check/site", "cost=2", 400, "not valid JSON"},
      {"POST /v1/check/site", std::string(5000, '[') + std::string(5000, ']'), 400, "too deep"},
      {"POST /v1/check/site", "[]", 400, "must be a JSON object"},
      {"POST /v1/check/site", R"({"cost": 1.5})", 400, "a whole number"},
      {"POST /v1/check/buy", R"({"user": {"id": 1}})", 400, "must be a string"},
      {"GET /v1/refund/site", "", 405, "takes POST"},
      {"DELETE /v1/check/site", "", 405, "takes GET or POST"},
      {"GET /v1/check", "", 405, "takes POST"},
      {"POST /v1/check", "{}", 400, "must be a JSON array"},
      {"POST /v1/check", R"([{"name": "site"}, {"name": "nope"}])", 404, "check 1 of the batch: there is no"},
      {"POST /v1/check", R"([{"name": "site"}, {"name": "buy"}])", 400, "check 1 of the batch: limit"},
      {"POST /v1/check", R"([{"name": "site", "user": 1}])", 400, R"(unknown key \"user\")"},
      {"POST /v1/check", R"([{"name": "site", "attributes": {"cost": 2}}])", 400, "not an attribute"},
      {"POST /v1/check", R"([{}])", 400, "it has no name"},
  };
  for (const auto& row : rows) {
    const Response response = client.call(row.request, row.body);
    EXPECT_EQ(response.status, row.status) << row.cause;
    EXPECT_EQ(response.header("Content-Type"), "application/problem+json");
    EXPECT_THAT(response.body, HasSubstr(row.cause));
  }
  EXPECT_THAT(client.call("GET /v1/check/site?cost=0").body, HasSubstr(R"("remaining":10)"));
}

TEST_F(HttpApi, RequestsMayArriveByteByByteOrPipelined) {
  for (const char byte : std::string_view{"POST /v1/check/site HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                                          "4\r\n{\"co\r\n6\r\nst\":2}\r\n0\r\n\r\n"}) {
    client.send({&byte, 1});
  }
  EXPECT_THAT(client.receive().body, HasSubstr(R"("remaining":8)"));

  std::string pipeline;
  for (int i = 0; i < 500; ++i) pipeline += "GET /v1/check/site HTTP/1.1\r\n\r\n\r\n";
  client.send(pipeline);
  for (int i = 0; i < 500; ++i) ASSERT_EQ(client.receive().status, i < 8 ? 200 : 429) << i;
}

TEST_F(HttpApi, AnOldClientKeepsItsConnectionOnlyIfItAsks) {
  client.send("GET /healthz HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET /readyz HTTP/1.0\r\n\r\n");
  EXPECT_EQ(client.receive().header("Connection"), "keep-alive");
  EXPECT_EQ(client.receive().body, "{\"status\":\"ok\"}\n");
  EXPECT_EQ(client.receive().status, 0);
}

TEST_F(HttpApi, CurlCanSendTheLargestBatch) {
  const support::Scratch scratch;
  const auto send = [&](int checks) {
    std::string batch = R"([{"name":"free"})";
    for (int i = 1; i < checks; ++i) batch += R"(,{"name":"free"})";
    return support::run({"curl", "-sS", "--noproxy", "*", "-H", "Expect: 100-continue", "--expect100-timeout",
                         "600", "--data-binary", "@" + scratch.write("batch", batch + "]"),
                         fmt::format("http://127.0.0.1:{}/v1/check", server.port())})
        .out;
  };
  EXPECT_EQ(std::ranges::count(send(10'000), '{'), 10'000);
  EXPECT_THAT(send(10'001), HasSubstr("at most 10000 checks"));
}

}  // namespace
}  // namespace penstock::tests
