#include "algorithms/tally.hpp"

namespace penstock::algorithms {
namespace {

/// Another node's clock may be a little ahead. A slice that is far ahead predates a step back of the clock.
bool within(Instant start, Instant now, Micros span) { return start > now - span && start < now + span; }

}  // namespace

Counts SlidingCounts::total(Instant now, Micros span) const {
  Counts sum;
  for (const Slice& slice : slices) {
    if (within(slice.start, now, span)) sum += slice.counts;
  }
  return sum;
}

void SlidingCounts::advance(Instant now, Micros span, std::int64_t slices_in_span) {
  std::erase_if(slices, [&](const Slice& slice) { return !within(slice.start, now, span); });
  const Micros length = span / slices_in_span;
  const Instant start = now - floor_mod(now.time_since_epoch(), length);
  if (slices.empty() || start > slices.back().start) slices.push_back({start, {}});
  newest_ends = slices.back().start + length;
}

void SlidingCounts::shift(Micros step) {
  for (Slice& slice : slices) slice.start = shifted(slice.start, step);
  newest_ends = Instant::min();
}

void Tally::shift(Micros step) {
  window.shift(step);
  last_second.shift(step);
  for (Instant* time : {&streak.first, &streak.last, &last_success}) *time = shifted(*time, step);
}

bool Tally::break_streak(Instant success) {
  if (streak.failures == 0 || streak.first >= success) return false;
  streak = {streak.last >= success ? 1 : 0, streak.last, streak.last};
  return true;
}

}  // namespace penstock::algorithms
