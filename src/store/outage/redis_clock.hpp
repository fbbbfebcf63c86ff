#pragma once

#include <atomic>
#include <chrono>
#include <penstock/options.hpp>
#include <utility>

#include "algorithms/units.hpp"
#include "store/steady.hpp"

namespace penstock::store {

/// Redis's time while Redis is away: steady time, plus the offset that its replies last showed. Thread-safe.
class RedisClock {
 public:
  /// `given`, unless it is empty, is the clock that Redis is told to use.
  explicit RedisClock(Clock given) : given_(std::move(given)) {}

  [[nodiscard]] Instant now() const { return given_ ? given_() : at(Steady::now()); }

  /// A call that left at `sent`, and was answered by `heard`, ran at `ran` by Redis's clock.
  void observe(Steady::time_point sent, Instant ran, Steady::time_point heard) {
    const bool is_behind = ran > at(heard) + tolerance;
    const bool is_ahead =
        ran < at(sent) - tolerance && heard >= next_step_back_.load(std::memory_order_relaxed);
    if (!is_behind && !is_ahead) return;
    offset_ = ran - since_epoch(is_behind ? heard : sent);
    if (is_ahead) next_step_back_ = heard + time_between_steps_back;
  }

 private:
  static constexpr std::chrono::milliseconds tolerance{2};
  /// A Cluster's clocks differ, and going back and forth between them would refill the shares each time.
  static constexpr std::chrono::seconds time_between_steps_back{10};

  static algorithms::Micros since_epoch(Steady::time_point time) {
    return std::chrono::floor<algorithms::Micros>(time.time_since_epoch());
  }
  [[nodiscard]] Instant at(Steady::time_point time) const {
    return offset_.load(std::memory_order_relaxed) + since_epoch(time);
  }

  Clock given_;
  std::atomic<Instant> offset_{std::chrono::floor<algorithms::Micros>(std::chrono::system_clock::now()) -
                               since_epoch(Steady::now())};
  std::atomic<Steady::time_point> next_step_back_{};
};

}  // namespace penstock::store
