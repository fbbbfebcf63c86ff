// The part of Breakers that makes room for new circuits.
#include <algorithm>
#include <utility>
#include <vector>

#include "engine/breakers/breakers.hpp"

namespace penstock::engine {
namespace {

constexpr std::size_t smallest_sweep = 16;
/// A search looks at a whole shard, so it evicts this part of a breaker's circuits at once.
constexpr std::size_t circuits_for_each_eviction = 8;
constexpr std::chrono::seconds rest_after_a_poor_search{1};

}  // namespace

Breakers::Entry* Breakers::add(Shard& shard, const rules::KeyId& key, rules::Name name,
                               const rules::Breaker* breaker, std::size_t most) {
  const Instant now = clock_.now();
  if (shard.entries.size() >= shard.size_of_next_sweep) sweep(shard, now);
  Room& room = shard.rooms[name.id];
  const bool resting =
      room.searched_at && std::chrono::abs(now - *room.searched_at) < rest_after_a_poor_search;
  if (room.circuits >= max_circuits / shards_.size() && !resting) evict(shard, name, breaker, now);
  if (room.circuits >= most / shards_.size()) return nullptr;

  ++room.circuits;
  Entry& entry = shard.entries[key];
  entry.breaker = name;
  entry.used_at = now;
  return &entry;
}

/// Drops the circuits that hold nothing worth keeping.
void Breakers::sweep(Shard& shard, Instant now) {
  shard.recent = nullptr;
  absl::erase_if(shard.entries, [&](const auto& item) {
    const Entry& entry = item.second;
    if (entry.listed || !entry.circuit.spent(now, entry.window)) return false;
    --shard.rooms[entry.breaker.id].circuits;
    return true;
  });
  shard.size_of_next_sweep = std::max(smallest_sweep, 2 * shard.entries.size());
}

void Breakers::evict(Shard& shard, rules::Name name, const rules::Breaker* breaker, Instant now) {
  using Candidate = std::pair<Instant, rules::KeyId>;
  const Micros ramp = breaker != nullptr ? breaker->settings.ramp : Micros{0};
  std::vector<Candidate> candidates;
  for (const auto& [key, entry] : shard.entries) {
    if (entry.breaker.id == name.id && entry.circuit.evictable(now, entry.window, ramp))
      candidates.emplace_back(std::max(entry.used_at, entry.circuit.last_active()), key);
  }

  Room& room = shard.rooms[name.id];
  const std::size_t wanted = room.circuits / circuits_for_each_eviction;
  if (candidates.size() < wanted) {
    room.searched_at = now;
  } else {
    std::ranges::nth_element(candidates, candidates.begin() + static_cast<std::ptrdiff_t>(wanted), {},
                             &Candidate::first);
    candidates.resize(wanted);
  }
  shard.recent = nullptr;
  room.circuits -= candidates.size();
  for (const auto& [time, key] : candidates)
    room.lacks_records |= shard.entries.extract(key).mapped().circuit.has_record();
}

}  // namespace penstock::engine
