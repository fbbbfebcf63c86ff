#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "store/redis/format.hpp"
#include "store/steady.hpp"

namespace penstock::store {

/// The state of keys that lately refused a request, so that a flood is refused without asking Redis.
///
/// Other nodes can only have used more since, so a request that this state refuses is refused in Redis too,
/// unless another node refunded in the last 100 ms. Whatever it would admit still goes to Redis. Thread-safe.
class SpentKeys {
 public:
  static constexpr std::chrono::milliseconds memory{100};

  /// When a call left, on our clock, and when it ran, on Redis's.
  struct Reading {
    Steady::time_point sent;
    Instant ran;
  };

  explicit SpentKeys(std::function<Steady::time_point()> clock);

  [[nodiscard]] Steady::time_point now() const { return clock_(); }

  /// The refusal of a take, if every one of its keys is known and they refuse it.
  std::optional<Decision> refusal(const Demand& take);

  /// Read before asking Redis about a key, and passed to remember, which drops news older than a forget.
  [[nodiscard]] std::uint32_t epoch(const Fingerprint& key) const { return tags_[slot_of(key)].epoch; }
  void remember(const Fingerprint& key, const rules::Limit& limit, std::uint32_t epoch,
                const Snapshot& snapshot, Reading reading);
  /// For a key that has been written: what is remembered of it is out of date.
  void outdate(const Fingerprint& key);
  /// For a key that is refunded: so is what any call now in flight will say of it.
  void forget(const Fingerprint& key);

 private:
  static constexpr std::size_t slots = 4096;

  /// Apart from the entries, so that a miss, the usual case, takes no lock and touches little memory.
  struct Tag {
    std::atomic<std::uint32_t> key{0};
    std::atomic<std::uint32_t> epoch{0};
  };
  struct Entry {
    std::mutex mutex;
    Fingerprint key;
    std::uint64_t limit_serial = 0;
    Reading reading;
    Snapshot snapshot;
  };

  static std::size_t slot_of(const Fingerprint& key) { return key.low % slots; }
  static std::uint32_t tag_of(const Fingerprint& key) {
    return static_cast<std::uint32_t>(key.high >> 32U) | 1U;
  }

  std::function<Steady::time_point()> clock_;
  std::vector<Tag> tags_;
  std::vector<Entry> entries_;
};

}  // namespace penstock::store
