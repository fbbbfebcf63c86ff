#include "engine/fleet_clock.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

namespace penstock::engine {

FleetClock::FleetClock(Clock local, StepCallback on_step)
    : local_(std::move(local)), on_step_(std::move(on_step)) {
  if (!local_) offset_ = std::chrono::floor<algorithms::Micros>(std::chrono::system_clock::now()) - steady();
}

Instant FleetClock::roughly_now() const {
  if (local_) return now();
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Instant{std::chrono::seconds{time.tv_sec} + algorithms::Micros{time.tv_nsec / 1000}} +
         offset_.load(std::memory_order_relaxed);
}

void FleetClock::correct(Mark asked, Instant told) {
  const algorithms::Micros offset = offset_;
  const Instant earliest = asked.local + offset;
  const Instant latest = std::max(earliest, now());
  const algorithms::Micros correction = told - std::clamp(told, earliest, latest);
  offset_ = offset + correction;
  const bool is_first = !std::exchange(corrected_, true);
  if (std::chrono::abs(correction) < least_step) return;

  if (correction.count() < 0) stepped_back_ = stepped_back_.load() - correction;
  // The first correction is of this node's own wall clock, by which no other node's tickets were timed.
  if (!is_first) {
    last_step_ = correction;
    stepped_from_ = latest;
  }
  if (on_step_) on_step_(correction);
}

algorithms::Micros FleetClock::age_of(Instant then, Instant now) const {
  // Other nodes notice a step at their own next exchange with the store.
  constexpr std::chrono::milliseconds time_to_notice{500};
  if (then > stepped_from_.load(std::memory_order_relaxed) + time_to_notice) return now - then;
  const algorithms::Micros step = last_step_;
  // After a step back the clock gives the same readings again, so only one in the future is surely earlier.
  const bool before_the_step = step.count() > 0 || then > now + time_to_notice;
  return now - then - (before_the_step ? step : algorithms::Micros{0});
}

}  // namespace penstock::engine
