#pragma once

#include <cstdint>
#include <penstock/options.hpp>
#include <span>
#include <string_view>

namespace penstock::replay {

/// One request of a trace. Its values last until its source gives the next.
struct Record {
  std::int64_t line = 0;  ///< The line of the file that it begins on, from 1.
  Instant time{};
  std::int64_t cost = 1;
  /// One for each attribute asked for, in that order. Empty where the request lacks it.
  std::span<const std::string_view> values{};
};

}  // namespace penstock::replay
