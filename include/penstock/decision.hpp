#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <penstock/rate.hpp>
#include <penstock/ticket.hpp>
#include <string>
#include <string_view>

namespace penstock {

enum class Reason : std::uint8_t {
  ok,
  limited,      ///< A limit has too little left.
  too_large,    ///< The cost is more than a limit can ever hold.
  unavailable,  ///< Redis did not answer, or too many decisions are waiting for it.
  busy,         ///< A concurrency limit has no free slot.
  open,         ///< The breaker is not letting this call through.
  banned,       ///< The key was refused too often, or an operator banned it.
};

/// The word that stands for `reason` in every interface.
constexpr std::string_view to_string(Reason reason) {
  switch (reason) {
    case Reason::ok:
      return "ok";
    case Reason::limited:
      return "limited";
    case Reason::too_large:
      return "too_large";
    case Reason::busy:
      return "busy";
    case Reason::open:
      return "open";
    case Reason::banned:
      return "banned";
    case Reason::unavailable:
      break;
  }
  return "unavailable";
}

namespace detail {

/// Keeps alive the text that a view refers to. It takes no part in comparisons.
struct TextOwner {
  std::shared_ptr<const std::string> text{};

  friend bool operator==(const TextOwner& /*one*/, const TextOwner& /*other*/) { return true; }
};

}  // namespace detail

/// The answer to a check, refund or charge. Times are rounded up, and `remaining` down.
struct [[nodiscard]] Decision {
  bool allowed = true;
  Reason reason = Reason::ok;
  /// The answer does not rest on the request's own exact counters.
  bool degraded = false;

  /// The refuser that takes longest to clear or, when allowed, the limit with least left. Empty when no
  /// limit was consulted; the next four fields are then zero, as they are for a breaker. The text lives as
  /// long as the process.
  std::string_view by{};
  Rate rate{};             ///< Zero for a concurrency limit.
  std::int64_t limit = 0;  ///< A bucket's burst, a window's count, or the concurrency.
  std::int64_t remaining = 0;
  std::chrono::milliseconds reset_after{0};  ///< Until that limit is full again.

  /// Zero when allowed; empty when waiting cannot help.
  std::optional<std::chrono::milliseconds> retry_after{0};
  /// From the decision to the caller's turn. It has passed already if the answer was held.
  std::chrono::milliseconds wait{0};

  /// Empty unless the call is allowed and a report is expected.
  Ticket ticket{};
  /// When `open`, the breaker's `fallback` as JSON, if it has one. The text lives as long as this decision,
  /// or a copy of it.
  std::string_view fallback{};
  /// Until `remaining` grows, or zero if the limit is full.
  std::chrono::milliseconds refill_after{0};
  detail::TextOwner fallback_owner{};

  /// Whether `limit` and `remaining` mean anything.
  [[nodiscard]] bool names_a_limit() const { return !by.empty() && reason != Reason::open; }
  explicit operator bool() const { return allowed; }
  friend bool operator==(const Decision&, const Decision&) = default;
};

using DecisionCallback = std::function<void(const Decision&)>;

}  // namespace penstock
