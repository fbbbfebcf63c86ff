#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "store/step.hpp"

namespace penstock::store {

/// What Redis last held for the keys that this node has used, so that an outage does not refill them. Each
/// key has four places to choose from, and takes that of the key which is full again soonest. Thread-safe.
class LastKnown {
 public:
  static constexpr std::size_t max_keys = 65536;

  struct HeldSlots {
    std::int64_t count = 0;
    /// Released here while Redis was away.
    std::int64_t released = 0;
    Instant last_lapse{};
  };
  using State = std::variant<algorithms::BucketState, algorithms::Ledger, HeldSlots, algorithms::BanState>;

  /// `counter` is how Redis held the key at `now`. For slots, it must have counted all the holders.
  void remember(const rules::Limit& limit, const Fingerprint& key, const KeyId& id, const Counter& counter,
                Instant now);
  /// For slots that were released in Redis, or that could not be.
  void release_slots(const Fingerprint& key, std::int64_t count, bool in_redis);
  void forget(const Fingerprint& key);
  /// For keys that were emptied at `time`. What has been seen of them since is kept.
  void clear(std::span<const KeyId> keys, Instant time);
  [[nodiscard]] std::optional<State> find(const Fingerprint& key);

 private:
  static constexpr std::size_t ways = 4;
  static constexpr std::size_t sets = max_keys / ways;

  /// Apart from the entries, so that finding a key's place reads one cache line.
  struct alignas(64) Set {
    std::array<std::uint64_t, ways> keys{};
    std::array<Instant, ways> full_at{};
  };
  struct Entry {
    KeyId id;
    Instant seen;
    State state;
  };

  static std::size_t set_of(const Fingerprint& key) { return (key.high >> 32U) % sets; }
  std::mutex& mutex_of(std::size_t set) { return mutexes_[set % mutexes_.size()]; }
  /// Null if the key is not here. Its set must be locked.
  Entry* entry_of(const Fingerprint& key);
  template <class Kind>
  void put(const Fingerprint& key, const KeyId& id, const Kind& state, Instant full_at, Instant now);

  std::once_flag allocation_;
  std::atomic<bool> allocated_{false};
  std::vector<Set> sets_;
  std::vector<Entry> entries_;
  std::array<std::mutex, 64> mutexes_;
};

}  // namespace penstock::store
