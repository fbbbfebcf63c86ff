#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "store/memory/memory_store.hpp"
#include "store/outage/last_known.hpp"

namespace penstock::store {

/// This node's share of each limit, and the counters of those shares. The counters outlast an outage, so that
/// a Redis that comes and goes does not hand out a fresh share each time. It is not thread-safe.
class Shares {
 public:
  struct Use {
    std::int64_t units = 0;
    Instant ends{};  ///< When the counter will be full again.
  };

  Shares(std::size_t max_keys, Clock clock, std::shared_ptr<Incidents> incidents)
      : counters_(max_keys, std::move(clock), std::move(incidents)) {}

  /// The claim, on the share of one of `nodes`. Its limit is valid until the next call of trim.
  Claim part_of(const Claim& claim, std::int64_t nodes);
  /// Forgets the shares' limits if there are too many.
  void trim();

  /// Has the share of `whole` start from what Redis last held: as used as that in proportion, or as it is if
  /// it has more in use. With `may_lower`, no more than all that Redis had is left in use.
  void start_from(LastKnown::State known, const Claim& whole, const Claim& part, bool may_lower);
  /// For a claim on a bucket or a window.
  Use use_of(const Claim& part);

  MemoryStore& counters() { return counters_; }

 private:
  static constexpr std::size_t max_limits = 16384;

  const rules::Limit* limit_of(const rules::Limit& whole, std::int64_t nodes);

  MemoryStore counters_;
  absl::flat_hash_map<std::pair<std::uint64_t, std::int64_t>, std::unique_ptr<const rules::Limit>> limits_;
};

}  // namespace penstock::store
