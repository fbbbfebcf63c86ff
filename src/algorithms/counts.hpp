#pragma once

#include <cmath>
#include <compare>
#include <cstdint>

#include "algorithms/units.hpp"

namespace penstock::algorithms {

/// A fraction in millionths, so that 6 of 20 is 30% exactly.
struct Share {
  static constexpr std::int64_t whole = 1'000'000;
  static Share of(double fraction) { return {std::llround(fraction * whole)}; }

  [[nodiscard]] double fraction() const { return static_cast<double>(millionths) / whole; }

  std::int64_t millionths = 0;

  friend auto operator<=>(const Share&, const Share&) = default;
};

struct Counts {
  std::int64_t calls = 0;
  std::int64_t failures = 0;

  /// Whether there are calls, and at least that share of them failed.
  [[nodiscard]] bool reach(Share share) const {
    return calls > 0 && Wide{failures} * Share::whole >= Wide{calls} * share.millionths;
  }

  Counts& operator+=(const Counts& more) {
    calls += more.calls;
    failures += more.failures;
    return *this;
  }
  friend bool operator==(const Counts&, const Counts&) = default;
};

}  // namespace penstock::algorithms
