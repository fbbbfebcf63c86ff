// Whether results show an outage, and whose it is.
//
// A plain ratio over few calls trips on noise, and over many it is slow to notice an outage. So there are
// three tests, each on at least min_calls calls. "Significant" means that a dependency failing at exactly the
// threshold would do this badly with no more than the given probability, by the exact binomial tail.
//
//   window       the window's failures are significant at 1 - confidence
//   last second  each fifth of it is at or above the threshold, which rules out a blip, and the second is
//                significant at a tenth of that, as it is tried ten times as often as a window of 10 s
//   streak       all calls have failed for more than a second, which covers traffic too thin to fill a window
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "algorithms/tally.hpp"

namespace penstock::algorithms {

struct Standard {
  Share threshold;
  std::int64_t min_calls = 0;
  /// 1 - confidence. Empty leaves one test: the window's plain ratio.
  std::optional<double> significance{};
};

/// A tally as it stands at one instant, or the sum of several.
struct Evidence {
  static Evidence of(const Tally& tally, Instant now, Micros window_span);
  /// Leaves out the one that `except` points at.
  static Evidence sum(std::span<const Evidence> nodes, const Evidence* except = nullptr);

  [[nodiscard]] Counts last_second() const;
  /// The fleet can fail a test only if this holds for one of its nodes.
  [[nodiscard]] bool looks_bad(Share threshold) const {
    return window.reach(threshold) || last_second().reach(threshold);
  }

  Counts window{};
  std::array<Counts, Tally::fifths> fifths{};
  Streak streak{};
  Instant last_success{};
  std::int64_t nodes = 0;  ///< Those with calls in the window.
};

/// Why a breaker last changed. The numbers are stored.
enum class Cause : std::uint8_t {
  none = 0,
  window = 1,
  last_second = 2,
  streak = 3,
  throttled = 4,
  probes_failed = 5,
  probes_passed = 6,
  reset = 7,
};

struct Grounds {
  Cause cause = Cause::none;
  Counts counts{};

  friend bool operator==(const Grounds&, const Grounds&) = default;
};

/// The first test that the evidence fails.
std::optional<Grounds> outage(const Evidence& evidence, const Standard& standard);

struct Finding {
  Grounds grounds;
  bool this_node_only = false;
};

/// For the node that comes first in `nodes`. An outage is one node's own if at least two others together
/// have min_calls and are healthy.
std::optional<Finding> fleet_outage(std::span<const Evidence> nodes, const Standard& standard);

}  // namespace penstock::algorithms
