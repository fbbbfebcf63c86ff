#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "store/memory/memory_store.hpp"
#include "store/outage/census.hpp"
#include "store/outage/last_known.hpp"

namespace penstock::store {

/// Answers in Redis's place while it is away, as each limit's `on_store_error` says. Its counters outlast an
/// outage, so that a Redis that comes and goes does not hand out a fresh share each time. Thread-safe.
class Fallback {
 public:
  /// An empty clock is the system's.
  Fallback(std::int64_t expected_nodes, std::size_t max_keys, Clock clock);

  Decision apply(const Demand& demand);
  /// The answer to an action on a ticket, if it was here that the ticket got its slot.
  std::optional<Decision> use_ticket(const Demand& demand);

  /// For the release of a slot that another node gave out from its share, and cannot be told of. Freeing one
  /// of ours in its place keeps the fleet's total true, where otherwise every share would soon be held by
  /// calls that have ended.
  void release_in_lieu(Demand release);

  /// For a key that Redis has just found spent, or that has refused a request.
  void remember(const Claim& claim, const Decision& look) {
    last_known_.remember(claim, look, counters_.now());
  }
  void forget(const Claim& claim) { last_known_.forget(claim); }
  Census& census() { return census_; }
  /// Drops some of the counters that are full again.
  void tidy() { counters_.sweep_next_shard(); }

 private:
  /// Returns the refusal of a key that is still as spent as Redis said.
  std::optional<Decision> carry_over(const Claim& claim, const Claim& share);

  MemoryStore counters_;
  Census census_;
  LastKnown last_known_;
  std::atomic<bool> has_given_slots_{false};
};

}  // namespace penstock::store
