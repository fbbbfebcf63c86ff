#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

namespace penstock {

/// `count` units in each `period`: `Rate{5, 1s}`.
struct Rate {
  std::int64_t count = 0;
  std::chrono::microseconds period{0};

  static constexpr Rate unlimited() {
    return {std::numeric_limits<std::int64_t>::max(), std::chrono::microseconds::max()};
  }

  friend constexpr bool operator==(const Rate&, const Rate&) = default;
};

}  // namespace penstock
