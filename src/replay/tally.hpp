#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <penstock/breaker.hpp>
#include <penstock/decision.hpp>
#include <string_view>
#include <vector>

#include "replay/refused_keys.hpp"
#include "replay/timeline.hpp"
#include "store/plan.hpp"

namespace penstock::replay {

/// The decisions of a replay, added up in constant memory.
struct Tally {
  struct Refuser {
    std::string_view limit;
    Reason reason = Reason::limited;
    std::int64_t refused = 0;
  };

  struct Opening {
    Instant time;
    BreakerChange change;
  };
  static constexpr std::size_t openings_kept = 10;

  void add(Instant time, const BreakerChange& change);
  /// Times must not go back.
  void add(Instant time, const store::Plan& plan, const Decision& decision);

  [[nodiscard]] std::int64_t requests() const { return allowed + refused; }

  std::int64_t allowed = 0;
  std::int64_t refused = 0;
  std::int64_t delayed = 0;  ///< Allowed, with a wait.
  std::int64_t degraded = 0;
  std::chrono::milliseconds longest_wait{0};
  Instant first{};
  Instant last{};
  std::vector<Refuser> refusers;  ///< In the order of their first refusals.
  RefusedKeys keys;               ///< Of the limits that have `per`.
  Timeline timeline;
  std::int64_t breaker_openings = 0;
  std::vector<Opening> first_openings;
};

}  // namespace penstock::replay
