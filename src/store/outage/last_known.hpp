#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <penstock/decision.hpp>
#include <vector>

#include "store/plan.hpp"

namespace penstock::store {

/// What Redis last said of keys that were spent or refused a request, so that an outage does not refill them.
/// A key has one place, which a later key may take. Thread-safe.
class LastKnown {
 public:
  static constexpr std::size_t places = 65536;

  struct Standing {
    Instant seen;
    Instant has_room;  ///< For a cost of 1.
    Instant full;
    double used = 0;  ///< The fraction, when it was seen.
  };

  /// `look` is the answer to a look at that counter alone.
  void remember(const Claim& claim, const Decision& look, Instant now);
  void forget(const Claim& claim) {
    std::atomic<std::uint32_t>& tag = tags_[place_of(claim)];
    if (tag.load(std::memory_order_relaxed) == tag_of(claim)) tag = 0;
  }
  /// Empty if it is not known, or was known under other settings.
  std::optional<Standing> find(const Claim& claim);

 private:
  struct Entry {
    Fingerprint key;
    Rate rate;
    std::int64_t size = 0;
    Standing standing;
  };

  static std::size_t place_of(const Claim& claim) { return claim.key.low % places; }
  static std::uint32_t tag_of(const Claim& claim) {
    return static_cast<std::uint32_t>(claim.key.high >> 32U) | 1U;
  }
  std::mutex& mutex_of(const Claim& claim) { return mutexes_[place_of(claim) % mutexes_.size()]; }

  /// Apart from the entries, so that a key that is not here, the usual case, takes no lock.
  std::vector<std::atomic<std::uint32_t>> tags_ = std::vector<std::atomic<std::uint32_t>>(places);
  std::once_flag allocated_;
  std::vector<Entry> entries_;
  std::array<std::mutex, 64> mutexes_;
};

}  // namespace penstock::store
