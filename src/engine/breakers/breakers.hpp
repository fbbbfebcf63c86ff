#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <penstock/options.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "engine/breakers/circuit.hpp"
#include "engine/breakers/survey.hpp"
#include "engine/fleet_clock.hpp"
#include "engine/orders/orders.hpp"
#include "engine/stub.hpp"
#include "store/outage/census.hpp"

namespace penstock::engine {

/// This node's circuits. It answers from what it knows, and never waits for the board. Thread-safe.
class Breakers {
 public:
  using Micros = algorithms::Micros;

  /// For each breaker. To make room, those that have been idle longest are evicted. If none is evictable,
  /// calls for a further `per` key pass unwatched.
  static constexpr std::size_t max_circuits = 100'000;
  /// For each circuit. Past this, a listener that has fallen behind misses the oldest.
  static constexpr std::size_t max_undelivered_changes = 1024;

  /// Without a census there is no fleet, and no board.
  Breakers(const FleetClock& clock, store::Census* census, const Orders& orders, Journal& journal, Log log,
           BreakerCallback on_change);

  /// Empty if there is no room for the circuit. `values` are packed.
  std::optional<Circuit::Admission> admit(const rules::Breaker& breaker, const rules::KeyId& key,
                                          std::string_view values, bool looks);
  /// Each returns how much longer the circuit is open.
  Micros count(const rules::Breaker& breaker, const Passage& passage, bool failed, Instant now);
  Micros throttle(const rules::Breaker& breaker, const Passage& passage, std::optional<Micros> pause,
                  Instant now);
  Micros hear_of_probes(const rules::Breaker& breaker, const Passage& passage, algorithms::Counts ended,
                        bool failed_here = false);

  /// Logs it, once in a round, as a breaker whose probes always lapse never closes.
  void note_lapsed_probe(const rules::Breaker& breaker, const Passage& passage);

  /// Closes one circuit, or without a key all of the breaker's, but none that has changed since `asked`.
  void reset(const rules::Breaker& breaker, const std::optional<rules::KeyId>& key, Instant asked);

  /// One for each of the book's breakers. It looks at every circuit, one shard at a time.
  std::vector<BreakerSurvey> survey(const rules::Rulebook& book);
  CircuitView view(const rules::Breaker& breaker, const rules::KeyId& key);

  // For the one thread that deals with the board. A round is begin_round, then exchanges while there is more.
  void begin_round();
  [[nodiscard]] bool round_has_more() const { return !round_.empty(); }
  /// Returns the rounds of probes to ask about.
  std::vector<Passage> post(const rules::Rulebook& book, store::Posting& posting);
  void hear(const rules::Rulebook& book, const store::Posting& posting,
            const std::optional<store::News>& news);
  /// The clock has stepped.
  void shift(Micros step);

 private:
  struct Entry {
    Circuit circuit{};
    rules::Name breaker{};
    Micros window{0};
    /// When it was made, or last asked for a probe. Its results tell of any other use.
    Instant used_at{};
    std::string values{};
    BreakerPhase announced = BreakerPhase::closed;
    Instant announced_until{};
    std::optional<std::uint64_t> warned_in_epoch{};
    bool listed = false;
  };
  /// One breaker's part of a shard.
  struct Room {
    std::size_t circuits = 0;
    /// When a search for circuits to evict last found too few.
    std::optional<Instant> searched_at{};
    /// A record on the board may have no circuit here, so a new circuit must look its own up.
    bool lacks_records = false;
  };
  struct alignas(64) Shard {
    std::mutex mutex;
    /// The entry last found. Most shards see one breaker, and this is quicker than hashing.
    std::pair<const rules::KeyId, Entry>* recent = nullptr;
    absl::node_hash_map<rules::KeyId, Entry> entries;
    std::size_t size_of_next_sweep = 0;
    absl::flat_hash_map<std::size_t, Room> rooms;  ///< By the id of the breaker's name.
    /// Changes that listeners are yet to hear. A circuit is here while some thread is delivering its changes.
    absl::flat_hash_map<rules::KeyId, std::deque<BreakerChange>> undelivered;
  };
  class Visit;

  Shard& shard_of(const rules::KeyId& key) {
    return shards_[static_cast<std::uint8_t>(key.hash.back()) % shards_.size()];
  }
  // room.cpp. `breaker` is null if the rules lack it.
  Entry* add(Shard& shard, const rules::KeyId& key, rules::Name name, const rules::Breaker* breaker,
             std::size_t most);
  static void sweep(Shard& shard, Instant now);
  static void evict(Shard& shard, rules::Name name, const rules::Breaker* breaker, Instant now);

  bool announce(const rules::KeyId& key, Entry& entry, const rules::Breaker& breaker, Instant now);
  void deliver(const rules::KeyId& key, std::unique_lock<std::mutex>& lock);
  void list(const rules::KeyId& key, Entry& entry);
  void hear_records(const rules::Rulebook& book, const store::Posting& posting, const store::News& news);
  void adopt(const rules::Rulebook& book, const store::Record& record);
  void propose_again();
  [[nodiscard]] CircuitView view_of(const rules::KeyId& key, const Entry& entry,
                                    const rules::Breaker& breaker, Instant now) const;

  const FleetClock& clock_;
  store::Census* census_;
  const Orders& orders_;
  Journal& journal_;
  Log log_;
  BreakerCallback on_change_;
  std::atomic<bool> linked_{false};
  std::array<Shard, 64> shards_;

  /// The circuits that have business with the board, so that a round need not look at the rest.
  std::mutex listed_mutex_;
  std::vector<rules::KeyId> listed_;
  std::deque<rules::KeyId> round_;
};

}  // namespace penstock::engine
