// The memory store's tables for state that is not a bucket's.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "store/plan.hpp"

namespace penstock::store {

template <class State>
struct Kept {
  State state{};
  Instant drop_at = Instant::min();
};

/// How many keys each group of fingerprints has.
class GroupCounts {
 public:
  void add(std::uint64_t group) { largest_ = std::max(largest_, ++counts_[group]); }
  /// Whether it has under half as many as the largest group.
  [[nodiscard]] bool is_minor(std::uint64_t group) const {
    const auto found = counts_.find(group);
    return found == counts_.end() || 2 * found->second < largest_;
  }

 private:
  absl::flat_hash_map<std::uint64_t, std::size_t> counts_;
  std::size_t largest_ = 0;
};

template <class State>
using StateTable = absl::flat_hash_map<Fingerprint, Kept<State>, FingerprintHash>;

/// Gives memory back if the table is then mostly empty. Returns how many it dropped.
template <class Table, class Test>
std::size_t drop_from(Table& table, Test should_go) {
  const std::size_t dropped = absl::erase_if(table, should_go);
  if (table.size() < table.capacity() / 8 && table.capacity() > 128) table.rehash(0);
  return dropped;
}

template <class State>
std::size_t drop_full(StateTable<State>& table, Instant now) {
  return drop_from(table, [&](const auto& entry) { return entry.second.drop_at <= now; });
}

template <class State>
void count_groups(const StateTable<State>& table, GroupCounts& counts) {
  for (const auto& [key, kept] : table) counts.add(key.group());
}

}  // namespace penstock::store
