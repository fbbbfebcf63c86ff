#pragma once

#include <cstdint>

#include "algorithms/tally.hpp"

namespace penstock::algorithms {

constexpr std::int64_t max_attempts = 1000;

struct Retry {
  /// The wait after failed attempt number `attempt`, from 1. Its ceiling doubles each time, and `chance`, a
  /// random number, places it in the upper half, so that callers who failed together come back apart.
  [[nodiscard]] Micros pause(std::int64_t attempt, std::uint64_t chance) const;

  std::int64_t attempts;
  Micros backoff;
  Micros max_backoff;
  Share budget;
};

/// First attempts and retries over the last ten seconds.
class RetryLedger {
 public:
  void add_first_attempt(Instant now);
  void add_retry(Instant now);
  /// Whether one more retry would stay within that share of the first attempts.
  [[nodiscard]] bool affords(Share budget, Instant now) const;

 private:
  SlidingCounts first_attempts_;
  SlidingCounts retries_;
};

}  // namespace penstock::algorithms
