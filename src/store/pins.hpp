// The part of the board that forgets nothing: entries that stay until their own end, or for good.
//
// Each change takes the next version, and a node asks for the changes after the last that it has heard, a
// page at a time. So a change costs the same however many pins there are.
//
// Pins' ends and versions are in pin time: the store's time plus a skew, which grows by each step back of the
// store's clock. A pin therefore keeps its length through such a step, without being written again.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <penstock/options.hpp>
#include <string>
#include <vector>

namespace penstock::store {

struct Pin {
  /// Bounds how long one call holds Redis.
  static constexpr std::size_t max_in_a_page = 512;

  /// Pins of one kind share a bound. The board keeps 255 for itself.
  [[nodiscard]] std::uint8_t kind() const { return static_cast<std::uint8_t>(text.front()); }

  std::string name{};
  Instant until{};     ///< The epoch is for good.
  std::string text{};  ///< Empty takes it down. Its first byte is its kind.

  friend bool operator==(const Pin&, const Pin&) = default;
};

/// How far a node has read. The default is a node that knows nothing.
struct PinCursor {
  /// The board's version when it last answered. A board with an earlier one has lost pins.
  Instant known{};
  /// The last change that the node has heard. It is before `known` while there are more pages.
  Instant read{};
  /// The board's version when the node last began to read from the start.
  Instant began{};

  friend bool operator==(const PinCursor&, const PinCursor&) = default;
};

struct Pinning {
  /// The numbers are part of the script's input.
  enum class Intent : std::uint8_t {
    poll = 0,
    change = 1,  ///< Applies `pins` first.
    /// `pins` are a page of those to put back, if the board has still lost what was known.
    restore = 2,
  };

  Intent intent = Intent::poll;
  PinCursor cursor{};
  /// Pin time by the node's own steady clock, or the epoch if the node does not know it.
  Instant expected_now{};
  std::vector<Pin> pins{};
  /// A change may not take the pins of a kind past this.
  std::size_t most_of_a_kind = 0;
  bool first_page = false;
  bool last_page = false;
};

struct Pins {
  /// The numbers are part of the script's output.
  enum class Outcome : std::uint8_t {
    changes = 0,     ///< `page` follows on from the cursor.
    from_start = 1,  ///< The same, but any pin that this page and the following ones lack is gone.
    behind = 2,      ///< The board has lost what was known. Nothing was changed.
    full = 3,        ///< Nothing was changed.
    restored = 4,    ///< The board took the page, and wants the next if there is one.
    forbidden = 5,   ///< An ACL keeps this node from the board.
  };

  Outcome outcome = Outcome::changes;
  Instant now{};  ///< The store's time.
  std::chrono::microseconds skew{0};
  Instant version{};
  /// The last change in the page. There are more if it is before `version`.
  Instant read{};
  std::vector<Pin> page{};
};

}  // namespace penstock::store
