// The forward-auth gate, asked as proxies ask it. tests/stacks puts it behind real ones.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <penstock/errors.hpp>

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
      {"[2001:DB8:0::1]:4711", "2001:db8::/64"},
      {"64:ff9b::192.0.2.1", "64:ff9b::c000:201"},
  };
  for (const auto& [hops, ip] : rows) {
    EXPECT_TRUE(reads("ip", ip, "GET /v1/gate/it?ip=1&cost=0", fmt::format("X-Forwarded-For: {}\r\n", hops)))
        << hops;
  }
}

int status_for(Client& client, std::string_view address) {
  return client.call("GET /v1/gate/it", "", fmt::format("X-Forwarded-For: {}\r\n", address)).status;
}

TEST(Gate, CountsAnIpv6ClientByItsNetwork) {
  on_both_stores("limits: {it: {rate: 5/h, per: ip}}", [](const support::PenstockServer& server) {
    Client client{server.port()};
    int admitted = 0;
    for (int i = 0; i < 500; ++i)
      admitted += status_for(client, fmt::format("2001:db8:0:1:{:x}::1", i)) == 200 ? 1 : 0;
    EXPECT_EQ(admitted, 5);
    EXPECT_EQ(status_for(client, "2001:db8::1"), 200) << "another network";

    EXPECT_EQ(Client{server.port("admin")}.call("POST /v1/reset/it?ip=2001:DB8:0:1::7/64").status, 200);
    EXPECT_TRUE(support::eventually([&] { return status_for(client, "2001:db8:0:1::1") == 200; }));
  });
}

TEST(Gate, TheRulesChooseTheIpv6Prefix) {
  const struct {
    int prefix;
    const char* same;
    const char* other;
  } rows[] = {{52, "2001:db8:0:fff::", "2001:db8:0:1000::"}, {128, "2001:DB8:0::1", "2001:db8::2"}};
  for (const auto& [prefix, same, other] : rows) {
    const LocalServer server{
        fmt::format("{{limits: {{it: {{rate: 1/h, per: ip}}}}, gate: {{ipv6_prefix: {}}}}}", prefix)};
    Client client{server.port()};
    EXPECT_EQ(status_for(client, "2001:db8::1"), 200);
    EXPECT_EQ(status_for(client, same), 429);
    EXPECT_EQ(status_for(client, other), 200);
  }
  for (const char* prefix : {"0", "129", "/64"}) {
    EXPECT_THROW(
        LocalServer{fmt::format("{{limits: {{it: {{rate: 1/h}}}}, gate: {{ipv6_prefix: {}}}}}", prefix)},
        RulesError);
  }
}

TEST(Gate, ConditionsAndTrustSeeTheWholeIpv6Address) {
  const LocalServer server{R"(
    limits:
      it:
        rate: 1/h
        per: ip
        when: {ip: "2001:db8::/112"}
        overrides: [{when: {ip: "2001:db8::bad"}, rate: 0/s}]
    gate: {trusted_proxies: [127.0.0.1, "2001:db8::a"]})"};
  Client client{server.port()};
  EXPECT_EQ(status_for(client, "2001:db8::bad"), 429);
  EXPECT_EQ(status_for(client, "2001:db8::bad, 2001:db8::a"), 429);
  EXPECT_EQ(status_for(client, "2001:db8::bad, 2001:db8::b"), 200);
  EXPECT_EQ(status_for(client, "2001:db8::c"), 429);
  EXPECT_EQ(status_for(client, "2001:db8::1:0"), 200) << "outside the condition";
  EXPECT_EQ(client.call("GET /v1/check/it?ip=2001:db8::/64").status, 429) << "a network matches too";
}

TEST(Gate, ABanHoldsForTheIpv6NetworkOrTheOneAddressThatItNames) {
  on_both_stores("limits: {it: {rate: 5/h, per: ip}}", [](const support::PenstockServer& server) {
    Client admin{server.port("admin")};
    Client client{server.port()};
    EXPECT_EQ(admin.call("POST /v1/ban/it?ip=2001:db8::1").status, 200);
    EXPECT_EQ(status_for(client, "2001:db8::1"), 429);
    EXPECT_EQ(status_for(client, "2001:db8::2"), 200);
    EXPECT_EQ(admin.call("POST /v1/ban/it?ip=2001:db8::1/64").status, 200);
    EXPECT_EQ(status_for(client, "2001:db8::2"), 429);
  });
}

TEST(Gate, SendsABodyOnlyWhereAProxyPassesItOn) {
  for (const int status : {401, 403, 429}) {
    const LocalServer server{
        fmt::format("{{limits: {{it: {{rate: 1/h}}}}, gate: {{deny_status: {}}}}}", status)};
    Client client{server.port()};
    const Response allowed = client.call("GET /v1/gate/it", "", "X-Forwarded-For: 192.0.2.1\r\n");
    EXPECT_EQ(allowed.header("Content-Length"), "0");
    EXPECT_THAT(allowed.header("RateLimit"), HasSubstr("r=0"));
    const Response refused = client.call("GET /v1/gate/it", "", "X-Forwarded-For: 192.0.2.1\r\n");
    EXPECT_EQ(refused.status, status);
    EXPECT_EQ(refused.header("Retry-After"), "3600");
    EXPECT_EQ(refused.body.empty(), status != 429);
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
      {"it", good + "Origin: https://shop.example\r\nSec-Fetch-Site: cross-site\r\n", 200, ""},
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
