#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <mutex>

#include "rules/breaker.hpp"

namespace penstock::engine {

/// This node's part of each policy's retry budget. A node spends only what the first attempts reported to it
/// have earned, so the fleet stays within the budget however the calls are spread, and nobody need be asked.
/// Thread-safe.
class Retries {
 public:
  void add_first_attempt(rules::Name policy, Instant now);
  /// Counts a retry if the budget has room for it.
  bool spend(rules::Name policy, algorithms::Share budget, Instant now);
  /// Counts one that the fleet's floor has granted.
  void add_retry(rules::Name policy, Instant now);

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::size_t, algorithms::RetryLedger> ledgers_;
};

}  // namespace penstock::engine
