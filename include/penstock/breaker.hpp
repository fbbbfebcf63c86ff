#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace penstock {

enum class BreakerPhase : std::uint8_t { closed, open, half_open };

constexpr std::string_view to_string(BreakerPhase phase) {
  constexpr std::string_view words[] = {"closed", "open", "half open"};
  return words[static_cast<std::size_t>(phase)];
}

struct BreakerChange {
  std::string breaker{};
  /// With `per`: a hash of the values, the same on every node, and the values if this node has met them.
  std::string key{};
  std::vector<std::string> values{};

  BreakerPhase from = BreakerPhase::closed;
  BreakerPhase to = BreakerPhase::closed;
  /// The rest of the fleet is not affected: this node alone is failing, or cannot reach Redis.
  bool this_node_only = false;
  /// In words, such as "41 of 60 calls in the window failed".
  std::string reason{};
};

using BreakerCallback = std::function<void(const BreakerChange&)>;

}  // namespace penstock
