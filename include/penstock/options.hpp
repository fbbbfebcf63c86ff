#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <penstock/breaker.hpp>
#include <string>
#include <string_view>

namespace penstock {

using Instant = std::chrono::sys_time<std::chrono::microseconds>;
using Clock = std::function<Instant()>;

enum class LogLevel : std::uint8_t { info, error };
using Log = std::function<void(LogLevel, std::string_view message)>;

struct Options {
  /// `redis://[user:password@]host[:port][/db]` or `unix:///path`. Empty keeps the state in this process.
  std::string redis{};
  /// Begins every Redis key. Engines share limits when they share a Redis and a prefix.
  std::string prefix = "penstock";
  /// How long Redis may stay silent before checks are answered `unavailable`.
  std::chrono::milliseconds store_timeout{100};
  /// The most keys the memory store holds. Further keys share counters, marked `degraded`.
  std::size_t max_keys = 10'000'000;
  /// Reload rules that came from a file when that file changes.
  bool watch_rules = true;
  /// Hears of reloads, of breakers and of Redis coming and going. Any thread may call it, and it must not
  /// call the engine. Empty writes errors to standard error.
  Log log{};
  /// The memory store's time, for tests and simulations. Empty is the system clock.
  Clock clock{};
  /// Hears of each change in a breaker's phase, as `log` does, and under the same terms.
  BreakerCallback on_breaker_change{};
};

}  // namespace penstock
