// A node whose wall clock is set while it runs.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "client.hpp"
#include "support/penstock_server.hpp"
#include "support/reserved_port.hpp"
#include "support/scratch.hpp"

namespace penstock::tests {
namespace {

TEST(WallClock, SettingItNeitherShutsNorRefillsALimitInMemoryOrInAnOutage) {
  const support::Scratch scratch;
  const support::ReservedPort no_redis;
  const std::string rules =
      scratch.write("rules.yaml", "limits: {quick: {rate: 1/200ms}, slow: {rate: 1/h}}");
  for (const bool in_an_outage : {false, true}) {
    std::vector<std::string> flags{"--rules", rules};
    if (in_an_outage)
      flags.insert(flags.end(), {"--redis", fmt::format("redis://127.0.0.1:{}", no_redis.number())});
    const support::PenstockServer node{
        flags,
        {std::string{"LD_PRELOAD="} + PENSTOCK_FAKETIME,
         "FAKETIME_TIMESTAMP_FILE=" + scratch.write("clock", "+0"), "FAKETIME_NO_CACHE=1",
         "DONT_FAKE_MONOTONIC=1", "ASAN_OPTIONS=verify_asan_link_order=0"}};
    Client client{node.port()};
    const auto hour = [&] { return client.call("GET /healthz").header("Date").substr(0, 19); };
    ASSERT_EQ(client.call("GET /v1/check/slow").status, 200);
    ASSERT_EQ(client.call("GET /v1/check/quick").status, 200);
    for (const char* offset : {"-2h", "+2h"}) {
      const std::string before = hour();
      static_cast<void>(scratch.write("clock", offset));
      ASSERT_TRUE(support::eventually([&] { return hour() != before; }));
      EXPECT_TRUE(support::eventually([&] { return client.call("GET /v1/check/quick").status == 200; }))
          << offset;
      EXPECT_EQ(client.call("GET /v1/check/slow").status, 429) << offset;
    }
  }
}

}  // namespace
}  // namespace penstock::tests
