#include "engine/fleet_clock.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

namespace penstock::engine {

FleetClock::FleetClock(Clock local) : local_(std::move(local)) {
  if (!local_) offset_ = std::chrono::floor<algorithms::Micros>(std::chrono::system_clock::now()) - steady();
}

Instant FleetClock::roughly_now() const {
  if (local_) return now();
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Instant{std::chrono::seconds{time.tv_sec} + algorithms::Micros{time.tv_nsec / 1000}} +
         offset_.load(std::memory_order_relaxed);
}

void FleetClock::correct(Instant asked, Instant told) {
  offset_ = offset_.load() + (told - std::clamp(told, asked, std::max(asked, now())));
}

}  // namespace penstock::engine
