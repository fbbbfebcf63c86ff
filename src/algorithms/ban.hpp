// Bans: a key that is refused too often is refused outright for a time.
//
// store/redis/script/guards.lua holds the twin.
#pragma once

#include <cstdint>
#include <vector>

#include "algorithms/units.hpp"

namespace penstock::algorithms {

/// The time of each refusal is kept, and read with every request.
constexpr std::int64_t max_strikes = 1000;

struct Ban {
  std::int64_t after = 0;
  Micros within{0};
  Micros first_length{0};
  /// Also how long a key must stay unbanned for its next ban to be a first one again.
  Micros longest{0};
};

/// The default has a clean record.
struct BanState {
  [[nodiscard]] Micros left(Instant now) const { return until > now ? until - now : Micros{0}; }
  /// After the clock has stepped back, takes what now lies ahead to have just happened.
  void recover_from_clock_step(const Ban& ban, Instant now);
  /// Counts a refusal of a key that is not banned. Returns when the state stops mattering.
  Instant strike(const Ban& ban, Instant now);

  Instant until{};
  Micros length{0};  ///< That of the last ban.
  std::vector<Instant> strikes{};
};

}  // namespace penstock::algorithms
