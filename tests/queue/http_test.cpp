// Queues through `penstock serve`, and what an endpoint may do in reply.
#include <fmt/core.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "backend.hpp"
#include "queue/http/reply_reader.hpp"
#include "server/client.hpp"
#include "shop.hpp"
#include "support/penstock_server.hpp"

namespace penstock::tests {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr std::string_view patiently = "Prefer: respond-async, Wait = 30\r\n";

class QueueOverHttp : public testing::Test {
 protected:
  void serve(const std::string& yaml) {
    server.emplace(std::vector<std::string>{"--rules", files.write("rules.yaml", yaml), "--redis",
                                            redis.url(), "--store-timeout", "10s"});
    client.emplace(server->port());
  }
  void serve(const Backend& backend, std::string_view more = "") {
    serve(
        fmt::format("policies: {{it: {{retry: {{attempts: 2, backoff: 1ms}}}}}}\n"
                    "queues: {{orders: {{policy: it, deliver_to: '{}', {}}}}}",
                    backend.url(), more));
  }
  json end_of(std::string_view body) {
    return json::parse(client->call("POST /v1/queues/orders", body, patiently).body);
  }

  support::RedisServer redis;
  support::Scratch files;
  std::optional<support::PenstockServer> server;
  std::optional<Client> client;
};

TEST_F(QueueOverHttp, BinaryBodiesArriveUnchangedOverOneConnection) {
  const Backend backend{[](const Post& post) { return reply_with(201, post.body, "Content-Type: x/y\r\n"); }};
  serve(backend);
  const Response response =
      client->call("POST /v1/queues/orders?user=secret", every_byte(), "Content-Type: a/b; c=d\r\n");
  ASSERT_EQ(response.status, 202);
  const json accepted = json::parse(response.body);
  EXPECT_EQ(accepted["position"], 1);
  const json status = json::parse(client->call("GET " + response.header("Location"), "", patiently).body);
  EXPECT_EQ(status["state"], "done");
  EXPECT_THAT(status["result"]["body_base64"].get<std::string>(), testing::StartsWith("AAECAwQF"));

  const Post post = backend.posts().at(0);
  EXPECT_THAT(post.head, testing::StartsWith("POST /orders?shop=1 HTTP/1.1\r\n"));
  EXPECT_EQ(post.body, every_byte());
  EXPECT_EQ(post.header("Content-Type"), "a/b; c=d");
  EXPECT_EQ(post.header("Idempotency-Key"), accepted["id"].get<std::string>());

  const Response waited = client->call("POST /v1/queues/orders", "text", patiently);
  EXPECT_EQ(waited.status, 200);
  EXPECT_EQ(json::parse(waited.body)["result"],
            json::parse(R"({"status": 201, "content_type": "x/y", "body": "text", "truncated": false})"));
  EXPECT_EQ(backend.connections(), 1);
  EXPECT_THAT(redis.call({"KEYS", "*"}), testing::Each(testing::Not(HasSubstr("secret"))));
}

TEST(QueueReplies, ADateInRetryAfterIsReadOnTheEndpointsClock) {
  queue::ReplyReader reader;
  reader.feed(reply_with(
      503, "", "Retry-After: Sun, 06 Nov 1994 08:50:07 GMT\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\n"));
  EXPECT_EQ(reader.take("").result.value().retry_after, 30s);
}

TEST_F(QueueOverHttp, EachKindOfReplyHasItsEnd) {
  const Backend backend{[](const Post& post) { return post.body; }};
  serve(backend);
  const struct {
    std::string reply;
    const char* state;
    int attempts;
  } rows[] = {
      {"HTTP/1.1 204 No Content\r\n\r\n", "done", 1},
      {"HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n", "done", 1},
      {"HTTP/1.0 200 OK\r\n\r\nuntil the end", "done", 1},
      {reply_with(200, std::string(200'000, 'x')), "done", 1},
      {reply_with(307, "", "Location: /elsewhere\r\n"), "dead", 1},
      {reply_with(404), "dead", 1},
      {reply_with(408), "dead", 2},
      {reply_with(429), "dead", 2},
      {reply_with(500), "dead", 2},
      {"SSH-2.0-not-http\r\n\r\n", "dead", 2},
      {"", "dead", 2},
  };
  std::size_t posts = 0;
  for (const auto& row : rows) {
    const json status = end_of(row.reply);
    EXPECT_EQ(status["state"], row.state) << row.reply.substr(0, 20);
    EXPECT_EQ(status["attempts"], row.attempts) << row.reply.substr(0, 20);
    EXPECT_EQ(backend.count(), posts += row.attempts);
  }
}

TEST_F(QueueOverHttp, ALongResultIsCutBetweenCharacters) {
  const Backend backend{[](const Post& post) { return post.body; }};
  serve(backend);
  const std::string wave = "\U0001F30A";
  for (const auto& [status, kept] : {std::pair{200, 65536}, {500, 4096}}) {
    for (std::size_t room = 0; room <= wave.size(); ++room) {
      const std::string start(kept - room, 'x');
      const json result = end_of(reply_with(status, start + wave + "more"))["result"];
      EXPECT_TRUE(result.value("body", "") == (room == wave.size() ? start + wave : start)) << status << room;
      EXPECT_EQ(result["truncated"], true);
    }
  }
}

TEST_F(QueueOverHttp, SilenceTimesOutAndRetryAfterIsKept) {
  const Backend backend{[](const Post& post) { return post.body; }};
  serve(backend, "timeout: 500ms");
  EXPECT_EQ(end_of("HTTP/1.1 200 and no more")["error"], "its attempts are spent: no answer in 500ms");
  EXPECT_TRUE(server->process().logs("failed: no answer in 500ms"));
  end_of(reply_with(503, "", "Retry-After: 1\r\n"));
  const std::vector<Post> posts = backend.posts();
  EXPECT_GE(posts.back().time - posts.at(posts.size() - 2).time, 1s);
  EXPECT_EQ(posts.back().header("Penstock-Attempt"), "2");
}

TEST_F(QueueOverHttp, AJobThatMeetsAHangUpDoesNotTryEveryIdleConnection) {
  constexpr int idle = 16;
  std::atomic<int> arrived = 0;
  const Backend backend{[&](const Post& post) {
    if (post.body == "fatal") return std::string{};
    ++arrived;
    EXPECT_TRUE(eventually([&] { return arrived >= idle; }));
    return reply_with(200);
  }};
  serve(backend, "max_in_flight: 32");
  std::vector<std::string> places;
  places.reserve(idle);
  for (int i = 0; i < idle; ++i)
    places.push_back(client->call("POST /v1/queues/orders", "hat").header("Location"));
  for (const std::string& place : places) client->call("GET " + place, "", patiently);

  EXPECT_THAT(end_of("fatal")["error"].get<std::string>(), testing::StartsWith("its attempts are spent"));
  // One lapse, and its two attempts.
  EXPECT_EQ(backend.count(), idle + 3);
}

TEST_F(QueueOverHttp, RefusalsAreClear) {
  serve(
      "limits: {door: {rate: 1/day, per: user}}\nqueues: {orders: {admit: door, max_length: 2, max_bytes: "
      "1kB}}");
  const auto expect = [&](std::string_view request, std::string_view body, std::string_view headers,
                          int status, const char* words) {
    const Response response = client->call(request, body, headers);
    EXPECT_EQ(response.status, status) << request;
    EXPECT_THAT(response.body, HasSubstr(words)) << request;
  };
  expect("POST /v1/queues/orders?user=a", "hat", "Idempotency-Key: k\r\n", 202, R"("position":1)");
  expect("POST /v1/queues/orders?user=a", "hat", "idempotency-key: \"k\"\r\n", 202, R"("position":1)");
  expect("POST /v1/queues/orders?user=a", "cap", "Idempotency-Key: k\r\n", 422, "another body");
  expect("POST /v1/queues/orders?user=a", "cap", "", 429, R"("by":"door")");
  expect("POST /v1/queues/orders?user=b", std::string(1001, 'x'), "", 413, "max_bytes is 1 kB");
  expect("POST /v1/queues/orders?user=b", "", "Prefer: wait=1\r\n", 202, R"("state":"waiting")");
  expect("POST /v1/queues/orders?user=c", "", "", 503, "is full");
  expect("POST /v1/queues/orders", "", "", 400, "the request lacks");
  expect("POST /v1/queues/order", "", "", 404, "did you mean");
  expect("GET /v1/queues/orders", "", "", 405, "POST");
  expect("GET /v1/queues/orders/AAAAAAAAAAAAAAAA", "", "", 404, "has no job");

  redis.kill();
  expect("POST /v1/queues/orders?user=d", "", "", 503, "same idempotency key");
  expect("GET /v1/queues/orders/AAAAAAAAAAAAAAAA", "", "", 503, "Redis is away");
  redis.start();
  EXPECT_TRUE(eventually([&] {
    return client->call("POST /v1/queues/orders?user=e", "", "Idempotency-Key: e\r\n").status == 202;
  }));
}

TEST_F(QueueOverHttp, ARedisThatCannotStoreAJobGivesNo202) {
  serve("queues: {orders: {}}");
  redis.call({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_EQ(client->call("POST /v1/queues/orders").status, 503);
  EXPECT_TRUE(server->process().logs("maxmemory"));
  EXPECT_THAT(redis.call({"KEYS", "*queue*"}), testing::Each(testing::EndsWith(":totals")));
}

TEST_F(QueueOverHttp, TheMemoryStoreIsRefused) {
  const support::Finished end = support::run({PENSTOCK_BINARY, "serve", "--http", "127.0.0.1:0", "--rules",
                                              files.write("r.yaml", "queues: {orders: {}}")},
                                             {"PENSTOCK_ADMIN=127.0.0.1:0"});
  EXPECT_EQ(end.status, 1);
  EXPECT_THAT(end.err, HasSubstr(R"(queue "orders" needs Redis)"));
}

TEST_F(QueueOverHttp, AReloadStartsDeliveryAndSigtermLetsItEnd) {
  std::promise<void> go;
  const Backend backend{[gate = go.get_future().share()](const Post&) {
    gate.wait_for(30s);
    return reply_with(200);
  }};
  serve("queues: {orders: {}}");
  client->start("POST /v1/queues/orders", "", patiently);
  files.write("rules.yaml", fmt::format("queues: {{orders: {{deliver_to: '{}'}}}}", backend.url()));
  server->process().signal(SIGHUP);
  ASSERT_TRUE(eventually([&] { return backend.count() == 1; }));
  server->process().signal(SIGTERM);
  const Response response = client->receive();
  ASSERT_EQ(response.status, 202);
  go.set_value();
  EXPECT_EQ(server->process().wait(), 0);
  EXPECT_EQ(Shop("queues: {orders: {}}", redis).now(json::parse(response.body)["id"]).state, JobState::done);
}

TEST(QueueReplies, AreReadHoweverTheyAreSplit) {
  using Progress = queue::ReplyReader::Progress;
  const std::string_view bytes =
      "HTTP/1.1 103 Hints\r\nContent-Type: no\r\n\r\n"
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n";
  for (std::size_t cut = 0; cut < bytes.size(); ++cut) {
    queue::ReplyReader reader;
    EXPECT_EQ(reader.feed(bytes.substr(0, cut)), Progress::need_more);
    EXPECT_EQ(reader.feed(bytes.substr(cut)), Progress::reusable);
    const JobResult result = reader.take("").result.value();
    EXPECT_EQ(std::tie(result.body, result.content_type, result.truncated), std::tuple("abc", "", false));
  }
}

TEST(QueueReplies, AreBounded) {
  using Progress = queue::ReplyReader::Progress;
  for (const std::size_t size : {65536, 65537}) {
    queue::ReplyReader reader;
    EXPECT_EQ(reader.feed(reply_with(200, std::string(size, 'x'))),
              size == 65536 ? Progress::reusable : Progress::last);
    const JobResult result = reader.take("").result.value();
    EXPECT_EQ(std::tuple(result.body.size(), result.truncated), std::tuple(65536, size > 65536));
  }
  queue::ReplyReader reader;
  EXPECT_EQ(reader.feed("HTTP/1.1 200 OK\r\nX: " + std::string(40000, 'x')), Progress::last);
  EXPECT_THAT(reader.take("").error, HasSubstr("header limit"));
}

TEST(QueueReplies, NeedNoReason) {
  const std::string body = "HTTP/1.1 200\r\n";
  const std::string bytes = "HTTP/1.1 100\r\n\r\nHTTP/1.1 201\r\nContent-Length: 14\r\n\r\n" + body;
  for (std::size_t cut = 0; cut < bytes.size(); ++cut) {
    queue::ReplyReader reader;
    reader.feed(bytes.substr(0, cut));
    ASSERT_EQ(reader.feed(bytes.substr(cut)), queue::ReplyReader::Progress::reusable) << cut;
    const JobResult result = reader.take("").result.value();
    EXPECT_EQ(std::tie(result.status, result.body), std::tuple(201, body)) << cut;
  }
}

}  // namespace
}  // namespace penstock::tests
