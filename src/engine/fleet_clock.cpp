#include "engine/fleet_clock.hpp"

#include <algorithm>
#include <utility>

namespace penstock::engine {

FleetClock::FleetClock(Clock local) : local_(std::move(local)) {
  if (!local_) offset_ = std::chrono::floor<algorithms::Micros>(std::chrono::system_clock::now()) - steady();
}

void FleetClock::correct(Instant asked, Instant told) {
  offset_ = offset_.load() + (told - std::clamp(told, asked, std::max(asked, now())));
}

}  // namespace penstock::engine
