// One node's recent results.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "algorithms/counts.hpp"

namespace penstock::algorithms {

/// `time` as a clock that has stepped would have given it. The epoch stands for never, and stays.
constexpr Instant shifted(Instant time, Micros step) {
  return time == Instant{} ? time : std::max(time + step, Instant{});
}

/// Counts over a sliding span, in slices aligned to the epoch, so that all nodes' slices line up. A result
/// counts for at most the span, and for at least the span less one slice.
struct SlidingCounts {
  struct Slice {
    Instant start;
    Counts counts;
  };

  void add(Counts counts, Instant now, Micros span, std::int64_t slices_in_span) {
    if (now >= newest_ends || slices.empty() || now < slices.back().start) advance(now, span, slices_in_span);
    slices.back().counts += counts;
  }
  [[nodiscard]] Counts total(Instant now, Micros span) const;
  void shift(Micros step);

  std::vector<Slice> slices{};  ///< Oldest first, and only those with results.
  Instant newest_ends = Instant::min();

 private:
  void advance(Instant now, Micros span, std::int64_t slices_in_span);
};

/// The failures since the last success.
struct Streak {
  std::int64_t failures = 0;
  Instant first{};
  Instant last{};
};

/// What a breaker is judged on.
struct Tally {
  static constexpr std::int64_t slices_in_a_window = 50;
  static constexpr std::size_t fifths = 5;
  static constexpr Micros second = std::chrono::seconds{1};

  void add(bool failed, Instant now, Micros window_span) {
    const Counts result{1, failed ? 1 : 0};
    window.add(result, now, window_span, slices_in_a_window);
    last_second.add(result, now, second, fifths);
    if (failed) {
      streak = {streak.failures + 1, streak.failures == 0 ? now : streak.first, now};
    } else {
      streak.failures = 0;
      last_success = now;
    }
  }

  /// Another node had a success then. Of a streak that began earlier, only the last failure's time is known.
  /// Returns whether that changed it.
  bool break_streak(Instant success);
  /// Moves its times along with a clock that has stepped.
  void shift(Micros step);

  SlidingCounts window{};
  SlidingCounts last_second{};
  Streak streak{};
  Instant last_success{};
};

}  // namespace penstock::algorithms
