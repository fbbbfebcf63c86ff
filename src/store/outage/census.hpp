#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <penstock/options.hpp>
#include <span>
#include <vector>

#include "rules/key_id.hpp"
#include "rules/name.hpp"

namespace penstock::store {

/// How many nodes use each limit. A node answers the roll of every limit that it has lately used.
/// Thread-safe.
class Census {
 public:
  static constexpr std::chrono::milliseconds time_between_calls{500};
  /// A node leaves a roll after this many calls without using its limit.
  static constexpr int calls_after_use = 120;
  /// A count falls only once it has been lower this many times running, as after an outage the first node
  /// back finds itself alone.
  static constexpr int calls_before_a_fall = 10;

  explicit Census(std::int64_t expected_nodes) : expected_nodes_(expected_nodes) {}

  void note_use(rules::Name limit) {
    if (noted_[limit.id % noted_.size()].load(std::memory_order_relaxed) != limit.id + 1)
      note_first_use(limit);
  }
  [[nodiscard]] std::int64_t nodes_using(rules::Name limit) const;

  /// The rolls to answer now, at most `most`.
  std::vector<rules::KeyId> due(Instant now, std::size_t most);
  /// `counts` matches `rolls`.
  void hear(std::span<const rules::KeyId> rolls, std::span<const std::int64_t> counts);

 private:
  struct Roll {
    rules::KeyId topic{};
    int calls_left = 0;
    Instant called{};
    std::int64_t nodes = 0;  ///< Zero until it has been seen.
    int times_lower = 0;
  };

  void note_first_use(rules::Name limit);

  std::int64_t expected_nodes_;
  /// One more than the ids of the limits that have been used since their last call, which spares a lock.
  std::array<std::atomic<std::size_t>, 16384> noted_{};
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::size_t, Roll> rolls_;
  absl::flat_hash_map<rules::KeyId, std::size_t> limit_of_topic_;
};

}  // namespace penstock::store
