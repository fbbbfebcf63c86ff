// How Envoy's rate limit service counts, through /json, and what its gRPC listener does with frames that no
// real client would send. tests/stacks has grpc++.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>

#include "client.hpp"
#include "rules/load.hpp"
#include "server/grpc/conversation.hpp"
#include "support/penstock_server.hpp"
#include "support/redis_server.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using server::Protocol;
using testing::HasSubstr;

constexpr const char* tree = R"(
  domain: d
  descriptors:
    - {key: a, rate_limit: {unit: minute, requests_per_unit: 2, name: base}}
    - {key: b, rate_limit: {unit: MINUTE, requests_per_unit: 9}}
    - {key: vip, rate_limit: {unlimited: true, replaces: [{name: base}]}}
    - {key: shadow, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
    - {key: quota, quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
    - {key: file, value: "each?*", rate_limit: {unit: week, requests_per_unit: 1}}
    - {key: file, value: "all*", share_threshold: true, rate_limit: {unit: week, requests_per_unit: 1}})";

/// A descriptor of one entry. `more` is fields to add.
std::string one(std::string_view key, std::string_view value, std::string_view more = R"("limit": null)") {
  return fmt::format(R"({{"entries": [{{"key": "{}", "value": "{}"}}], {}}})", key, value, more);
}

template <class Server>
Response ask(const Server& server, const std::vector<std::string>& descriptors,
             std::string_view domain = "d") {
  return Client{server.port()}.call("POST /json", fmt::format(R"({{"domain": "{}", "descriptors": [{}]}})",
                                                              domain, fmt::join(descriptors, ",")));
}

TEST(Envoy, ARefusedRequestCountsAgainstEveryDescriptorUntilTheWindowEnds) {
  LocalServer server{tree};
  server.now = Instant{19s};
  EXPECT_EQ(ask(server, {one("a", "x", R"("hits_addend": 2)")}).status, 200);
  EXPECT_EQ(ask(server, {one("a", "x", R"("hitsAddend": 0)")}).status, 200) << "a look passes at the limit";
  const Response refused = ask(server, {one("a", "x"), one("b", "x"), one("c", "x")});
  EXPECT_EQ(refused.status, 429);
  EXPECT_EQ(
      refused.body,
      R"({"overallCode":"OVER_LIMIT","statuses":[{"code":"OVER_LIMIT","currentLimit":{"requestsPerUnit":2,)"
      R"("unit":"MINUTE","name":"base"},"durationUntilReset":"41s"},{"code":"OK","currentLimit":)"
      R"({"requestsPerUnit":9,"unit":"MINUTE"},"limitRemaining":8,"durationUntilReset":"41s"},{"code":"OK"}]})"
      "\n");
  EXPECT_EQ(ask(server, {one("a", "x", R"("hitsAddend": 0)")}).status, 429);
  server.now = Instant{60s};
  EXPECT_EQ(ask(server, {one("a", "x")}).status, 200);
}

TEST(Envoy, ShadowQuotaReplacesAndWildcardsDecideWhoIsRefused) {
  const LocalServer server{tree};
  const std::pair<std::vector<std::string>, int> steps[] = {
      {{one("shadow", "x"), one("shadow", "x")}, 200},
      {{one("quota", "x")}, 200},
      {{one("quota", "x"), one("quota", "y")}, 200},
      {{one("quota", "x"), one("quota", "y")}, 429},
      {{one("a", "x", R"("hitsAddend": 9)"), one("vip", "x")}, 200},
      {{one("a", "x", R"("hitsAddend": 2)")}, 200},
      {{one("a", "x", R"("hitsAddend": "18446744073709551615", "isNegativeHits": true)")}, 200},
      {{one("a", "x", R"("hitsAddend": 3)")}, 429},
      {{one("file", "each?1"), one("file", "each?2"), one("file", "all1")}, 200},
      {{one("file", "each1"), one("file", "each1")}, 200},
      {{one("file", "each?1")}, 429},
      {{one("file", "all2")}, 429},
      {{one("shadow", "x", R"("limit": {"unit": "MINUTE", "requests_per_unit": 2})")}, 429},
  };
  for (const auto& [descriptors, status] : steps)
    EXPECT_EQ(ask(server, descriptors).status, status) << descriptors[0];
}

TEST(Envoy, WithOurRulesTheDomainIsAPolicy) {
  const LocalServer server{R"(
    limits: {it: {rate: 2/min, per: user}, paced: {rate: 1/s, max_wait: 1s}, slots: {concurrency: 1}})"};
  EXPECT_THAT(ask(server, {one("user", "a"), one("ip", "a")}, "it").body, HasSubstr("descriptor 1: limit"));
  EXPECT_THAT(ask(server, {one("user", "a", R"("hitsAddend": 2)"), one("user", "a")}, "it").body,
              HasSubstr(R"("60s"},{"code":"OVER_LIMIT","currentLimit":{"requestsPerUnit":2,"unit":"MINUTE",)"
                        R"("name":"it"},"durationUntilReset":"30s"})"));
  EXPECT_THAT(ask(server, {one("user", "a", R"("isNegativeHits": true)")}, "it").body,
              HasSubstr(R"(Remaining":1)"));
  EXPECT_EQ(ask(server, {one("user", std::string(9000, 'a'))}, "it").status, 429)
      << "an error would fail open";
  EXPECT_THAT(ask(server, {one("user", "a")}, "paced").body, HasSubstr("makes callers wait"));
  EXPECT_THAT(ask(server, {one("user", "a")}, "slots").body, HasSubstr("needs its calls reported"));
}

constexpr const char* token_budgets[] = {
    "limits: {d: {rate: 1000/h, per: b}}",
    "limits: {d: {rate: 1000/h, per: b, algorithm: sliding-log}}",
    "{domain: d, descriptors: [{key: b, rate_limit: {unit: year, requests_per_unit: 1000}}]}",
};

TEST(Envoy, ALateCostCountsEvenIfItDoesNotFit) {
  for (const char* budget : token_budgets) {
    SCOPED_TRACE(budget);
    on_both_stores(budget, [](const support::PenstockServer& server) {
      const auto hit = [&](const char* key, int hits) {
        return ask(server, {one("b", key, fmt::format(R"("hitsAddend": {})", hits))}).status;
      };
      const std::vector statuses{hit("x", 0), hit("x", 600), hit("x", 0), hit("x", 600), hit("x", 0)};
      EXPECT_THAT(statuses, testing::ElementsAre(200, 200, 200, 429, 429));
      EXPECT_EQ(hit("more than the whole limit", 5000), 429);
      EXPECT_EQ(hit("more than the whole limit", 0), 429);
    });
  }
}

TEST(Envoy, OnlyADescriptorsOwnCostIsChargedWhenRefusedAndTheWaitAllowsForIt) {
  const LocalServer server{"limits: {d: {rate: 10/10s, per: b}}"};
  const std::string shared = R"({"domain": "d", "hitsAddend": 6, "descriptors": [)" + one("b", "x") + "]}";
  EXPECT_EQ(Client{server.port()}.call("POST /json", shared).status, 200);
  EXPECT_THAT(Client{server.port()}.call("POST /json", shared).body,
              HasSubstr(R"("limitRemaining":4,"durationUntilReset":"2s")"));
  EXPECT_THAT(ask(server, {one("b", "x", R"("hitsAddend": 6)")}).body,
              HasSubstr(R"("name":"d"},"durationUntilReset":"12s")"));
}

TEST(Envoy, WithoutRoomForItsReplyALargeRequestIsOverTheLimitAndChargesNothing) {
  LocalServer server{tree, {.max_reply_memory = 50'000}};
  EXPECT_EQ(ask(server, std::vector(256, one("b", "x"))).status, 429);
  EXPECT_EQ(server.count(store::Incident::buffers_full), 1);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(ask(server, std::vector(64, one("c", "x"))).status, 200);
  EXPECT_THAT(ask(server, {one("b", "x")}).body, HasSubstr(R"("limitRemaining":8)"));
}

TEST(Envoy, JsonNamesWhatIsWrongAndIsGuarded) {
  const LocalServer server{tree};
  const std::pair<std::vector<std::string>, const char*> rows[] = {
      {{}, "no descriptors"},
      {{"{"}, "not valid JSON"},
      {{"7"}, "must be an object"},
      {{one("a", "x", R"("cost": 1)")}, "has no field"},
      {{one("a", "x", R"("hitsAddend": -1)")}, "whole number"},
      {{one("a", "x", R"("limit": {"unit": 9})")}, "needs a unit"},
      {std::vector(257, one("a", "x")), "at most 256 descriptors"},
      {{fmt::format(R"({{"entries": [{}]}})", fmt::join(std::vector<std::string>(65, "{}"), ","))},
       "at most 64 entries"},
  };
  for (const auto& [descriptors, cause] : rows) {
    const Response response = ask(server, descriptors);
    EXPECT_EQ(response.status, 400);
    EXPECT_THAT(response.body, HasSubstr(cause));
  }
  EXPECT_EQ(Client{server.port()}.call("POST /json", "{}", "Origin: https://evil.example\r\n").status, 403);
  const LocalServer locked{tree, {.token = "s3cret"}};
  EXPECT_EQ(ask(locked, {one("a", "x")}).status, 401);
  EXPECT_EQ(Client{locked.port()}.call("GET /healthcheck").body, "OK");
}

// HTTP/2 by hand. Its header compression lets a sender spell everything out.
enum Type : std::uint8_t { data = 0, headers = 1, reset = 3, settings = 4, goaway = 7 };
constexpr std::uint8_t end_stream = 1;
constexpr std::uint8_t end_headers = 4;

std::string big_endian(std::size_t number, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
  return text;
}

std::string frame(Type type, std::uint8_t flags, int stream, const std::string& payload) {
  return big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags, 1) + big_endian(stream, 4) +
         payload;
}

std::string field(const std::string& name, const std::string& value) {
  return '\0' + big_endian(name.size(), 1) + name + big_endian(value.size(), 1) + value;
}

std::string open_call(int stream, const std::string& more = field("content-type", "application/grpc")) {
  return frame(headers, end_headers, stream,
               field(":method", "POST") + field(":scheme", "http") + field(":authority", "a") +
                   field(":path", "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit") + more);
}

/// Domain d, and the entry b = x.
const std::string message = "\0\0\0\0\x0d\x0a\x01\x64\x12\x08\x0a\x06\x0a\x01\x62\x12\x01\x78"s;
/// The starts of a reply that says OK, and of one that says OVER_LIMIT.
const std::string ok = "\x08\x01\x12";
const std::string over_limit = "\x08\x02\x12";

std::string whole_call(int stream) { return open_call(stream) + frame(data, end_stream, stream, message); }

std::string hurried_call(int stream) {
  return open_call(stream, field("content-type", "application/grpc") + field("grpc-timeout", "20m")) +
         frame(data, end_stream, stream, message);
}

const std::string preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings, 0, 0, "");

class Http2Client : public Client {
 public:
  explicit Http2Client(std::uint16_t port) : Client(port) { send(preface); }

  /// The payload of the next frame of this type. Data on the way is kept in `answers`.
  std::string await(Type type) {
    while (true) {
      const std::string head = read(9);
      if (head.size() < 9) return "closed";
      std::string payload =
          read(static_cast<std::uint8_t>(head[1]) * 256 + static_cast<std::uint8_t>(head[2]));
      if (head[3] == data) answers += payload;
      if (head[3] == type) return payload;
    }
  }

  std::string answers;
};

TEST(Grpc, AMessageMayBeSplitAnywhere) {
  const LocalServer server{tree};
  Http2Client client{server.port(Protocol::grpc)};
  client.send(open_call(1));
  for (const char byte : message) client.send(frame(data, 0, 1, {byte}));
  client.send(frame(data, end_stream, 1, ""));
  EXPECT_THAT(client.await(data), HasSubstr(ok));
}

TEST(Grpc, ALateCostCountsEvenIfItDoesNotFit) {
  on_both_stores(token_budgets[0], [](const support::PenstockServer& server) {
    // As `message`, with the descriptor's hits_addend of 600.
    const std::string late_cost =
        "\0\0\0\0\x12\x0a\x01\x64\x12\x0d"s + message.substr(10) + "\x1a\x03\x08\xd8\x04";
    Http2Client client{server.port("grpc")};
    client.send(open_call(1) + frame(data, end_stream, 1, late_cost));
    EXPECT_THAT(client.await(data), HasSubstr(ok));
    client.send(open_call(3) + frame(data, end_stream, 3, late_cost));
    EXPECT_THAT(client.await(data), HasSubstr(over_limit));
    client.send(whole_call(5));
    EXPECT_THAT(client.await(data), HasSubstr(over_limit));
  });
}

TEST(Grpc, ABadOrSlowCallFailsAloneAndChargesNothing) {
  const LocalServer server{tree, {.max_body_memory = 100'000, .transfer_timeout = 500ms}};
  const std::string calls[] = {
      open_call(1, field("content-type", "text/plain")) + frame(data, 0, 1, message),
      open_call(3) + frame(data, 0, 3, "\x01" + message.substr(1)),
      open_call(5) + frame(data, 0, 5, message + message),
      open_call(7) + frame(data, 0, 7, "\0\xff\xff\xff\xff"s),
      open_call(9) + frame(data, 0, 9, '\0' + big_endian(100'001, 4)),
      open_call(11) + frame(data, 0, 11, message),
  };
  Http2Client client{server.port(Protocol::grpc)};
  for (const std::string& call : calls) client.send(call);
  client.send(open_call(13) + frame(data, end_stream, 13, message.substr(0, 9)));
  for (std::size_t i = 0; i < std::size(calls); ++i) EXPECT_EQ(client.await(reset), big_endian(8, 4));
  EXPECT_EQ(client.answers, "");
  client.send(whole_call(15));
  EXPECT_THAT(client.await(data), HasSubstr("\x18\x08")) << "8 remain";
}

TEST(Grpc, PastTheBoundOnStreamsACallIsRefused) {
  const LocalServer server{tree};
  Http2Client client{server.port(Protocol::grpc)};
  for (int stream = 1; stream <= 2049; stream += 2) client.send(open_call(stream));
  EXPECT_EQ(client.await(reset), big_endian(7, 4));
}

TEST(Grpc, AnotherProtocolOrABrokenFrameIsCutOff) {
  const LocalServer server{tree, {.transfer_timeout = 500ms, .idle_timeout = 500ms}};
  Client browser{server.port(Protocol::grpc)};
  browser.start("POST /");
  EXPECT_THAT(browser.read_to_end(), HasSubstr("takes gRPC"));

  Client silent{server.port(Protocol::grpc)};
  Http2Client idle{server.port(Protocol::grpc)};
  Http2Client broken{server.port(Protocol::grpc)};
  broken.send(frame(headers, end_headers, 1, "\xff\xff\xff\xff\xff\xff\xff\xff"));
  EXPECT_EQ(broken.await(goaway).substr(4, 4), big_endian(9, 4));
  EXPECT_EQ(broken.await(data), "closed");
  EXPECT_EQ(idle.await(goaway), big_endian(0, 8));
  EXPECT_EQ(silent.read_to_end(), "");
}

TEST(Grpc, SharesTheBoundOnConnectionsAndDrains) {
  LocalServer server{tree, {.max_connections = 1}};
  Http2Client client{server.port(Protocol::grpc)};
  client.send(open_call(1) + whole_call(3));
  client.await(data);
  EXPECT_THAT(Http2Client{server.port(Protocol::grpc)}.await(goaway), HasSubstr("too many connections"));

  server.stop();
  EXPECT_EQ(client.await(goaway), big_endian(3, 4) + big_endian(0, 4));
  client.send(frame(data, end_stream, 1, message));
  EXPECT_THAT(client.await(data), HasSubstr(ok));
  EXPECT_EQ(client.await(data), "closed");
}

/// Answers only when the test does.
struct SlowLane final : store::Lane {
  void settle() override {}
  std::optional<Decision> submit(const store::Plan& plan, DecisionCallback& done) override {
    actions.push_back(plan.action());
    waiting.push_back(std::move(done));
    return std::nullopt;
  }
  [[nodiscard]] bool idle() const override { return false; }
  [[nodiscard]] bool ready() const override { return true; }
  store::Board& board() override { std::abort(); }
  store::Workload take_workload() override { return {}; }

  std::vector<DecisionCallback> waiting;
  std::vector<store::Action> actions;
};

TEST(Grpc, OverloadIsOverTheLimitAndSilenceIsAnError) {
  const support::RedisServer redis;
  engine::Engine engine{rules::parse({.text = tree}), {.redis = redis.url()}};
  server::Commons commons{engine, {}};
  SlowLane lane;
  server::Context context{commons, &lane};
  const auto conversation = server::grpc::converse(context);
  conversation->wake_soon = [] {};
  const auto send = [&](const std::string& bytes) {
    std::ranges::copy(bytes, conversation->space().begin());
    conversation->received(bytes.size());
    std::string out;
    conversation->advance(out);
    return out;
  };
  const Decision overloaded{.allowed = false, .reason = Reason::unavailable};

  const auto began = server::Steady::now();
  send(preface + hurried_call(1));
  EXPECT_GE(conversation->alarm(), began + 16ms);
  EXPECT_LE(conversation->alarm(), server::Steady::now() + 16ms);
  std::this_thread::sleep_for(16ms);
  EXPECT_THAT(send(""), testing::AllOf(testing::Ne(""), testing::Not(HasSubstr(over_limit))));

  send(hurried_call(3));
  std::this_thread::sleep_for(16ms);
  context.store_heard_at = server::Steady::now() + 1h;
  EXPECT_THAT(send(""), testing::AllOf(testing::Ne(""), testing::Not(HasSubstr(over_limit))))
      << "Redis is too far away";

  send(hurried_call(5));
  std::this_thread::sleep_for(16ms);
  context.quickest_answer = 1ms;
  EXPECT_THAT(send(""), HasSubstr(over_limit));

  send(whole_call(7));
  for (const DecisionCallback& done : lane.waiting) done(overloaded);
  EXPECT_THAT(send(""), HasSubstr(over_limit));
  EXPECT_FALSE(conversation->owed());
}

TEST(Grpc, ACheckThatIsAllowedAfterItWasAnsweredOverTheLimitIsRefunded) {
  const support::RedisServer redis;
  engine::Engine engine{rules::parse({.text = token_budgets[0]}), {.redis = redis.url()}};
  server::Commons commons{engine, {}};
  SlowLane lane;
  server::Context context{commons, &lane};
  context.store_heard_at = server::Steady::now() + 1h;
  context.quickest_answer = 1ms;
  const auto conversation = server::grpc::converse(context);
  conversation->wake_soon = [] {};

  const std::string bytes = preface + hurried_call(1) + whole_call(3);
  std::ranges::copy(bytes, conversation->space().begin());
  conversation->received(bytes.size());
  std::string out;
  conversation->advance(out);
  std::this_thread::sleep_for(16ms);
  conversation->advance(out);
  EXPECT_THAT(out, HasSubstr(over_limit));

  while (!lane.waiting.empty()) {
    for (const DecisionCallback& done : std::exchange(lane.waiting, {})) done(Decision{});
  }
  EXPECT_THAT(lane.actions,
              testing::ElementsAre(store::Action::take, store::Action::take, store::Action::refund));
  EXPECT_FALSE(conversation->owed());
}

TEST(EnvoyJson, WithoutRedisAWindowAdmitsItsShareAndASpentOneStaysSpent) {
  support::RedisServer redis;
  const support::Scratch scratch;
  const std::string rules = scratch.write("rules.yaml", R"(
    domain: d
    descriptors:
      - {key: none, rate_limit: {unit: year, requests_per_unit: 0}}
      - {key: one, rate_limit: {unit: year, requests_per_unit: 1}}
      - {key: ten, rate_limit: {unit: year, requests_per_unit: 10}})");
  const auto admitted = [](const support::PenstockServer& server, const char* key, int calls) {
    Client client{server.port()};
    int count = 0;
    for (int i = 0; i < calls; ++i) {
      count +=
          client.call("POST /json", R"({"domain": "d", "descriptors": [)" + one(key, "x") + "]}").status ==
                  200
              ? 1
              : 0;
    }
    return count;
  };
  const support::PenstockServer early{{"--rules", rules, "--redis", redis.url(), "--store-timeout", "30s"}};
  EXPECT_EQ(admitted(early, "ten", 10), 10);
  redis.kill();
  EXPECT_EQ(admitted(early, "ten", 10), 0);

  const support::PenstockServer late{{"--rules", rules, "--redis", redis.url(), "--expected-nodes", "3"}};
  EXPECT_EQ(admitted(late, "none", 10), 0);
  EXPECT_EQ(admitted(late, "one", 10), 1);
  EXPECT_EQ(admitted(late, "ten", 10), 3);
}

TEST(EnvoyJson, ALimitThatDeniesWithoutRedisDoesNotFailOpen) {
  const support::Scratch scratch;
  const support::PenstockServer server{
      {"--rules", scratch.write("rules.yaml", "limits: {d: {rate: 9/s, on_store_error: deny}}"), "--redis",
       "unix://" + (scratch.path() / "absent").string()}};
  const Response away =
      Client{server.port()}.call("POST /json", R"({"domain": "d", "descriptors": [)" + one("b", "x") + "]}");
  EXPECT_EQ(away.status, 429);
  EXPECT_THAT(away.body, HasSubstr("OVER_LIMIT"));
}

TEST(Grpc, CallsMayBeCancelledOrAbandonedWhileRedisHasThem) {
  support::RedisServer redis;
  const support::Scratch scratch;
  support::PenstockServer server{{"--rules", scratch.write("rules.yaml", tree), "--redis", redis.url(),
                                  "--store-timeout", "30s", "--grpc", "127.0.0.1:0", "--threads", "1"}};
  redis.process().signal(SIGSTOP);
  const std::string calls =
      whole_call(1) + frame(reset, 0, 1, big_endian(8, 4)) + whole_call(3) + hurried_call(5);
  Http2Client client{server.port("grpc")};
  client.send(calls);
  EXPECT_NE(client.await(headers), "closed") << "the last is answered without Redis";
  {
    Http2Client leaving{server.port("grpc")};
    leaving.send(calls);
    leaving.await(headers);
  }
  redis.process().signal(SIGCONT);
  EXPECT_THAT(client.await(data), HasSubstr(ok));

  redis.kill();
  const Response away =
      Client{server.port()}.call("POST /json", R"({"domain": "d", "descriptors": [)" + one("b", "x") + "]}");
  EXPECT_EQ(away.status, 200) << "the node counts by itself";
  server.process().signal(SIGTERM);
  EXPECT_EQ(client.await(data), "closed");
  EXPECT_EQ(server.process().wait(), 0) << server.process().err();
}

}  // namespace
}  // namespace penstock::tests
