#include "replay/timeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace penstock::replay {
namespace {

using namespace std::chrono_literals;

/// Each divides the next, so that periods merge whole.
constexpr std::array<std::chrono::seconds, 11> round_widths{5s,    10s, 30s, 1min, 5min, 10min,
                                                            30min, 1h,  3h,  6h,   24h};

}  // namespace

void Timeline::open_period(Instant time) {
  periods_.push_back({start_of_period(time)});
  while (periods_.size() > max_periods) widen();
}

void Timeline::widen() {
  const auto* wider = std::ranges::upper_bound(round_widths, width_);
  width_ = wider == round_widths.end() ? 2 * width_ : *wider;
  for (const Period& period : std::exchange(periods_, {})) {
    const Instant start = start_of_period(period.start);
    if (periods_.empty() || periods_.back().start != start) periods_.push_back({start});
    periods_.back().requests += period.requests;
    periods_.back().refused += period.refused;
  }
}

}  // namespace penstock::replay
