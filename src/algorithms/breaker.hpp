// The breaker's state machine. Each change is a function from one state to the next.
#pragma once

#include <cstdint>
#include <optional>
#include <penstock/breaker.hpp>

#include "algorithms/evidence.hpp"

namespace penstock::algorithms {

constexpr Micros max_open_time = std::chrono::hours{24};

/// The default is closed. Being half open is no state of its own: an open one is, once its time is up.
struct BreakerState {
  /// Changes with each opening and closing. A result counts only in the epoch of its ticket.
  std::uint64_t epoch = 0;
  bool open = false;
  Instant since{};
  Instant until{};  ///< If open.
  std::int64_t failed_probings = 0;
  Grounds grounds{};
  /// Where `adapt` has moved the threshold, or zero, and when it last did.
  Share threshold{};
  Instant adapted{};

  [[nodiscard]] BreakerPhase phase(Instant now) const {
    if (!open) return BreakerPhase::closed;
    return now < until ? BreakerPhase::open : BreakerPhase::half_open;
  }
  /// Moves its times along with a clock that has stepped.
  void shift(Micros step) {
    for (Instant* time : {&since, &until, &adapted}) *time = shifted(*time, step);
  }
  /// Closed by an operator, with no ramp.
  [[nodiscard]] BreakerState after_reset(Instant now) const {
    return {
        .epoch = epoch + 1, .since = now, .grounds = {Cause::reset}, .threshold = threshold, .adapted = now};
  }
  friend bool operator==(const BreakerState&, const BreakerState&) = default;
};

struct Breaker {
  [[nodiscard]] Standard standard(const BreakerState& state) const;

  /// From closed.
  [[nodiscard]] BreakerState tripped(const BreakerState& state, Grounds grounds, Instant now) const;
  /// From closed or half open.
  [[nodiscard]] BreakerState throttled(const BreakerState& state, std::optional<Micros> pause,
                                       Instant now) const;
  /// From half open. Empty while the probes that have ended do not settle it.
  [[nodiscard]] std::optional<BreakerState> probed(const BreakerState& state, Counts ended,
                                                   Instant now) const;

  /// Whether a closed one has gone a window without its threshold moving, and that could still fall.
  [[nodiscard]] bool may_tighten(const BreakerState& state, Instant now) const {
    return state.threshold != lowest && lowest != highest && now >= state.adapted + window;
  }
  /// If it may_tighten. Empty unless the window's counts are healthy.
  [[nodiscard]] std::optional<BreakerState> tightened(const BreakerState& state, Counts counts,
                                                      Instant now) const;

  /// How much of its traffic a closed one admits.
  [[nodiscard]] Share admitted(const BreakerState& state, Instant now) const;

  Share failure_rate;
  /// The range of `adapt`. Without it, both are the failure rate.
  Share lowest;
  Share highest;
  Micros window;
  std::int64_t min_calls;
  std::optional<double> significance;
  Micros open_for;
  Micros max_open_for;
  std::int64_t probes;
  Micros ramp;
};

}  // namespace penstock::algorithms
