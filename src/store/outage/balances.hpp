#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "store/outage/outbox.hpp"
#include "store/outage/shares.hpp"

namespace penstock::store {

/// For each key, what this node has admitted, charged and refunded without Redis, and has yet to tell it.
///
/// A share refills what it started with first, so the units that Redis must still be charged are the least of
/// those that were added here and those that the share has in use. It is not thread-safe.
class Balances {
 public:
  /// One claim of a request that was allowed.
  struct Change {
    const rules::Rulebook& book;
    Action action;
    const Claim& whole;
    const KeyId& key;
    std::int64_t nodes;
  };

  explicit Balances(Shares& shares) : shares_(shares) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool has(const Fingerprint& key, Tag tag) const { return by_tag_[tag].contains(key); }

  /// `before` is how many units the share had in use before the change was applied to it.
  void add(const Change& change, std::int64_t before);
  /// Removes the balance of `first`, if given, and then others of that tag until there are `enough` writes.
  std::vector<Write> take(Tag tag, const Fingerprint* first, std::size_t enough);
  /// Drops some of the balances that have nothing left to tell.
  void sweep();

 private:
  struct Balance {
    std::shared_ptr<const rules::Rulebook> book;
    const rules::Limit* limit = nullptr;
    KeyId key;
    std::int64_t nodes = 1;
    std::int64_t to_charge = 0;
    std::int64_t to_refund = 0;
    Instant charge_expires{};
    Instant refund_expires{};
  };
  using Table = absl::flat_hash_map<Fingerprint, Balance, FingerprintHash>;

  void add_writes(const Fingerprint& key, const Balance& balance, std::vector<Write>& writes);

  Shares& shares_;
  std::array<Table, tag_count> by_tag_;
  std::size_t size_ = 0;
  std::size_t tags_swept_ = 0;
};

/// When a charge or refund that is made at `now` stops making a difference to its bucket or window.
Instant end_of_effect(const Claim& claim, Instant now);

}  // namespace penstock::store
