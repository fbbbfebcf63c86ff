#pragma once

#include <atomic>
#include <chrono>
#include <ctime>
#include <penstock/options.hpp>

#include "algorithms/units.hpp"

namespace penstock::store {

/// Time that starts at the wall clock's and then runs steadily, so that setting the wall clock neither shuts
/// nor refills a limit. Thread-safe.
class LocalClock {
 public:
  /// `given`, unless it is empty, takes the place of both clocks.
  explicit LocalClock(Clock given);

  [[nodiscard]] Instant now() const { return given_ ? given_() : start_ + since_boot(); }
  /// How far the wall clock is ahead of this one, for windows that begin on the hour or the day.
  [[nodiscard]] algorithms::Micros wall_offset(Instant now) const {
    if (!given_ && now >= next_comparison_.load(std::memory_order_relaxed)) compare_with_wall(now);
    return wall_offset_.load(std::memory_order_relaxed);
  }

 private:
  /// Unlike the steady clock, it runs while the machine sleeps.
  static algorithms::Micros since_boot() {
    timespec time{};
    ::clock_gettime(CLOCK_BOOTTIME, &time);
    return std::chrono::seconds{time.tv_sec} + algorithms::Micros{time.tv_nsec / 1000};
  }

  void compare_with_wall(Instant now) const;

  Clock given_;
  Instant start_;
  mutable std::atomic<Instant> next_comparison_{};
  mutable std::atomic<algorithms::Micros> wall_offset_{algorithms::Micros{0}};
};

}  // namespace penstock::store
