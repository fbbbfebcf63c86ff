#include "redis/url.hpp"

#include <gmock/gmock.h>

#include <penstock/errors.hpp>

namespace penstock::redis {
namespace {

TEST(Url, IsTakenApart) {
  const std::pair<const char*, Url> rows[] = {
      {"redis://cache", {.host = "cache"}},
      {"redis://cache:6380/", {.host = "cache", .port = 6380}},
      {"redis://[::1]/3", {.host = "::1", .database = 3}},
      {"redis://:p@ss/w:rd@cache", {.host = "cache", .password = "p@ss/w:rd"}},
      {"redis://secret@cache", {.host = "cache", .password = "secret"}},
      {"redis://app:100%25@[::1]:1", {.host = "::1", .port = 1, .user = "app", .password = "100%"}},
      {"unix:///run/redis.sock", {.socket_path = "/run/redis.sock"}},
  };
  for (const auto& [text, url] : rows) EXPECT_EQ(Url::parse(text), url) << text;
}

TEST(Url, AFaultNamesItsCauseButNeverThePassword) {
  const std::pair<const char*, const char*> rows[] = {
      {"cache:6379", "scheme"},
      {"rediss://:secret@cache", "TLS"},
      {"redis://:secret@", "host is missing"},
      {"redis://user:secret", "port"},
      {"redis://:secret@cache:65536", "port"},
      {"redis://:secret@cache:0", "port"},
      {"redis://:secret@cache/one", "database"},
      {"redis://:secret%2@cache", "%25"},
      {"redis://cache?password=secret", "query"},
      {"redis://::1", "brackets"},
      {"unix://redis.sock", "absolute"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT([&] { Url::parse(row.first); },
                testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(row.second),
                                                             testing::Not(testing::HasSubstr("secret")))));
  }
}

}  // namespace
}  // namespace penstock::redis
