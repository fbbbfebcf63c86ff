#include "store/memory/local_clock.hpp"

#include <algorithm>
#include <utility>

namespace penstock::store {
namespace {

constexpr std::chrono::milliseconds time_between_comparisons{100};

Instant wall_time() { return std::chrono::floor<algorithms::Micros>(std::chrono::system_clock::now()); }

}  // namespace

LocalClock::LocalClock(Clock given) : given_(std::move(given)), start_(wall_time() - since_boot()) {}

void LocalClock::compare_with_wall(Instant now) const {
  next_comparison_ = now + time_between_comparisons;
  const Instant before = this->now();
  const Instant wall = wall_time();
  const Instant after = this->now();
  // An offset that moved with each reading would give a window's units as many different ends.
  constexpr std::chrono::milliseconds tolerance{5};
  const algorithms::Micros offset = wall_offset_;
  if (offset < wall - after - tolerance || offset > wall - before + tolerance) wall_offset_ = wall - after;
}

}  // namespace penstock::store
