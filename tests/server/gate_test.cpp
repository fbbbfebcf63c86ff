// The forward-auth gate, asked as proxies ask it. tests/stacks puts it behind real ones.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "client.hpp"

namespace penstock::tests {
namespace {

using testing::HasSubstr;

/// Whether the gate gives `attribute` the value that the direct check does: they then share one unit.
bool reads(std::string_view attribute, std::string_view value, std::string_view request,
           std::string_view headers) {
  const LocalServer server{fmt::format(R"(
    limits: {{it: {{rate: 1/h, per: {}}}}}
    gate:
      trusted_proxies: [127.0.0.1, 10.0.0.0/8]
      attributes: {{user: {{header: X-User}}, plan: {{header: X-Plan, default: free}}}})",
                                       attribute)};
  Client client{server.port()};
  const Response response = client.call(request, "", headers);
  EXPECT_EQ(response.status, 200) << response.body;
  return client.call(fmt::format("GET /v1/check/it?{}={}", attribute, value)).status == 429;
}

TEST(Gate, TakesTheFirstAddressFromTheRightThatIsNotAProxy) {
  const std::pair<const char*, const char*> rows[] = {
      {"192.0.2.1", "192.0.2.1"},
      {"198.51.100.9, 192.0.2.1", "192.0.2.1"},
      {"forged, 192.0.2.1 , 10.0.0.7,127.0.0.1", "192.0.2.1"},
      {"198.51.100.9\r\nx-forwarded-for: 192.0.2.1", "192.0.2.1"},
      {"10.0.0.8, 10.0.0.7", "10.0.0.8"},
      {"192.0.2.1:4711", "192.0.2.1"},
      {"::ffff:192.0.2.1", "192.0.2.1"},
      {"[2001:DB8:0::1]:4711", "2001:db8::1"},
  };
  for (const auto& [hops, ip] : rows) {
    EXPECT_TRUE(reads("ip", ip, "GET /v1/gate/it?ip=1&cost=0", fmt::format("X-Forwarded-For: {}\r\n", hops)))
        << hops;
  }
}

TEST(Gate, ReadsTheRequestFromHeadersOrAsEnvoySendsIt) {
  const std::string from = "X-Forwarded-For: 192.0.2.1\r\n";
  const std::string forwarded =
      from +
      "X-Forwarded-Method: put\r\nX-Forwarded-Uri: /a/..//%62?c\r\nX-Forwarded-Host: Shop.Example.:80\r\n";
  const std::string from_envoy =
      "Host: SHOP.example\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Host: x\r\n" + from;
  for (const auto& [attribute, value] :
       {std::pair{"method", "PUT"}, {"path", "/b"}, {"host", "shop.example"}}) {
    EXPECT_TRUE(reads(attribute, value, "GET /v1/gate/it", forwarded)) << attribute;
    EXPECT_TRUE(reads(attribute, value, "PUT /v1/gate/it/../../a/%2e%2e//b?c", from_envoy)) << attribute;
  }
  EXPECT_TRUE(reads("user", "ann", "GET /v1/gate/it?user=bob", from + "x-user: ann\r\n"));
  EXPECT_TRUE(reads("plan", "free", "GET /v1/gate/it", from));
}

TEST(Gate, APathLimitIsNotDodgedByADisputedOrMissingPath) {
  const LocalServer server{"limits: {it: {rate: 0/s, when: {path: '/login*'}}}"};
  const auto status_of = [&](std::string_view path) {
    const std::string uri = path.empty() ? "" : fmt::format("X-Forwarded-Uri: {}\r\n", path);
    return Client{server.port()}.call("GET /v1/gate/it", "", "X-Forwarded-For: 192.0.2.1\r\n" + uri).status;
  };
  for (const char* path :
       {"", "/login;%2f..%2fx", "/login/..%2Fx", "/;/login", "/.;/login", "/x/%2e.;a/login"}) {
    EXPECT_EQ(status_of(path), 400) << path;
  }
  for (const char* path : {"HTTP://a/login", "/x/%2e%2e/login", "/login;a"})
    EXPECT_EQ(status_of(path), 429) << path;
  for (const char* path : {"/;jsessionid=1", "/a%2Fb/..c;d", "/a?next=..%2flogin"})
    EXPECT_EQ(status_of(path), 200) << path;
}

TEST(Gate, RefusesWhatItCannotBelieveAndChargesNothing) {
  const LocalServer server{R"(
    limits: {it: {rate: 1/h, per: user}, slots: {concurrency: 1}}
    gate: {deny_status: 418, attributes: {user: {header: X-User}}})"};
  Client client{server.port()};
  const std::string good = "X-User: a\r\nX-Forwarded-For: 192.0.2.1\r\n";
  const struct {
    const char* target;
    std::string headers;
    int status;
    const char* cause;
  } rows[] = {
      {"it", "X-User: a\r\n", 403, "needs X-Forwarded-For"},
      {"it", fmt::format("Host: rebound.example:{}\r\n{}", server.port(), good), 403, "foreign"},
      {"it?user=a", "X-Forwarded-For: 192.0.2.1\r\n", 400, "the request lacks"},
      {"it", good + "X-User: b\r\n", 400, "is repeated"},
      {"it", good + "X-Forwarded-For: unknown\r\n", 400, "other than an IP address"},
      {"it", good + "X-Forwarded-Uri: /\r\nX-Forwarded-Uri: /a\r\n", 400, "is repeated"},
      {"it/login", good + "X-Forwarded-Uri: /\r\n", 400, "given twice"},
      {"slots", good, 400, "needs its calls reported"},
      {"nope", good, 404, "there is no policy"},
      {"it", good + "Origin: https://shop.example\r\nSec-Fetch-Site: cross-site\r\n", 200,
       R"("remaining":0)"},
      {"it", good, 418, R"("reason":"limited")"},
  };
  for (const auto& row : rows) {
    const Response response = client.call(fmt::format("GET /v1/gate/{}", row.target), "", row.headers);
    EXPECT_EQ(response.status, row.status) << row.headers;
    EXPECT_THAT(response.body, HasSubstr(row.cause));
  }
  EXPECT_EQ(client.call("GET /v1/gate/it", "", good).header("Retry-After"), "3600");
}

TEST(Gate, AnswersOnlyTrustedProxiesWithItsOwnTokenHeader) {
  const std::string from = "X-Forwarded-For: 192.0.2.1\r\n";
  const LocalServer distant{"{limits: {it: {rate: 9/h}}, gate: {trusted_proxies: 10.0.0.1}}"};
  EXPECT_THAT(Client{distant.port()}.call("GET /v1/gate/it", "", from).body,
              HasSubstr("127.0.0.1 is not among"));

  const LocalServer server{"limits: {it: {rate: 9/h}}", {.token = "s3cret"}};
  Client client{server.port()};
  EXPECT_EQ(client.call("GET /v1/gate/it", "", from + "Authorization: Bearer s3cret\r\n").status, 401);
  EXPECT_EQ(client.call("GET /v1/gate/it", "", from + "Penstock-Token: s3creT\r\n").status, 401);
  EXPECT_EQ(client.call("GET /v1/gate/it", "", "Penstock-Token: s3cret\r\nAuthorization: Basic x\r\n").status,
            200);
}

}  // namespace
}  // namespace penstock::tests
