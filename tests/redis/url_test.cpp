#include "redis/url.hpp"

#include <gmock/gmock.h>

#include <penstock/errors.hpp>

namespace penstock::redis {
namespace {

TEST(Url, IsTakenApart) {
  const std::pair<const char*, Url> rows[] = {
      {"redis://cache", {.addresses = {{"cache", 6379}}}},
      {"redis://cache:6380/", {.addresses = {{"cache", 6380}}}},
      {"redis://[::1]/3", {.addresses = {{"::1", 6379}}, .database = 3}},
      {"redis://:p@ss/w:rd@cache", {.addresses = {{"cache", 6379}}, .password = "p@ss/w:rd"}},
      {"redis://secret@cache", {.addresses = {{"cache", 6379}}, .password = "secret"}},
      {"redis://app:100%25@[::1]:1", {.addresses = {{"::1", 1}}, .user = "app", .password = "100%"}},
      {"rediss://app:@cache", {.addresses = {{"cache", 6379}}, .tls = true, .user = "app"}},
      {"unix:///run/redis.sock", {.addresses = {{"/run/redis.sock"}}}},
      {"unix:///run/a@/b", {.addresses = {{"/run/a@/b"}}}},
      {"unix://app:pw@/run/r@6.sock", {.addresses = {{"/run/r@6.sock"}}, .user = "app", .password = "pw"}},
      {"redis+sentinel://a,[::1]:7/main", {.addresses = {{"a", 26379}, {"::1", 7}}, .master_name = "main"}},
      {"rediss+sentinel://:pw@a/main/2",
       {.addresses = {{"a", 26379}}, .master_name = "main", .tls = true, .password = "pw", .database = 2}},
  };
  for (const auto& [text, url] : rows) EXPECT_EQ(Url::parse(text), url) << text;
}

TEST(Url, AFaultNamesItsCauseButNeverThePassword) {
  const std::pair<const char*, const char*> rows[] = {
      {"cache:6379", "scheme"},
      {"http://:secret@cache", "scheme is unknown"},
      {"redis://:secret@a,b", "one address"},
      {"redis+sentinel://:secret@a,b", "name is missing"},
      {"redis+sentinel://:secret@a,,b/main", "host is missing"},
      {"redis+sentinel://a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q/main", "at most 16"},
      {"redis://:secret@", "host is missing"},
      {"redis://user:secret", "port is not"},
      {"redis://:secret@cache:65536", "port is not"},
      {"redis://:secret@cache:0", "port is not"},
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
