#include "redis/tls.hpp"

#include <gtest/gtest.h>

namespace penstock::redis {
namespace {

bool first_bytes_hold(const std::string& host, const std::string& text) {
  Tls tls{{}};
  std::string wire;
  TlsSession{tls, host}.send("secret", wire);
  EXPECT_FALSE(wire.empty());
  return wire.find(text) != std::string::npos;
}

TEST(Tls, TheHandshakeNamesAHostButNoAddressAndHoldsBackCommands) {
  EXPECT_TRUE(first_bytes_hold("cache.example", "cache.example"));
  EXPECT_FALSE(first_bytes_hold("127.0.0.1", "127.0.0.1"));
  EXPECT_FALSE(first_bytes_hold("cache.example", "secret"));
}

}  // namespace
}  // namespace penstock::redis
