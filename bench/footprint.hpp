#pragma once

#include <functional>

#include "sample.hpp"
#include "support/redis_server.hpp"

namespace penstock::bench {

/// How much Redis's memory grows for each key that `fill` writes, its key and expiry tables included.
inline Sample footprint(support::RedisServer& redis, const std::function<void()>& fill) {
  const auto used = [&] { return std::stod(redis.info("used_memory")); };
  const double before = used();
  fill();
  return {.bytes_per_key = (used() - before) / static_cast<double>(redis.number({"DBSIZE"}))};
}

}  // namespace penstock::bench
