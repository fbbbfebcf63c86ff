// Writes that must reach Redis exactly once, though no call's fate is certain.
//
// A call that carries such writes has a CallId. Redis runs the call only if the id's key holds a lower
// number, and then stores the call's, so the same writes can be sent under the same id until a reply confirms
// them. A key serves one call at a time and is then used again with a higher number, so there are few of
// them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "store/plan.hpp"
#include "store/tags.hpp"

namespace penstock::store {

struct CallId {
  KeyId key{};
  std::int64_t number = 0;
};

/// A charge, a refund or a give-back on one counter, or a slot that was given out without Redis.
struct Write {
  std::shared_ptr<const rules::Rulebook> book;
  Action action = Action::charge;
  Claim claim;
  KeyId key;
  TicketId ticket = 0;
  std::optional<Instant> mark{};  ///< See Task::mark.
  /// By then its units would have left the counter, so it is dropped.
  Instant expires = Instant::max();
};

/// Writes that fit one call.
struct Delivery {
  CallId id;
  std::vector<Write> writes;
};

/// The deliveries that Redis has not confirmed. Thread-safe.
class Outbox {
 public:
  using Deliveries = std::vector<std::shared_ptr<const Delivery>>;

  Outbox();

  CallId open(Tag tag);
  /// Keeps the writes until their call is closed.
  std::shared_ptr<const Delivery> keep(Delivery delivery);
  /// For a call that has run, or never will. Gives what was kept for it, if anything.
  std::shared_ptr<const Delivery> close(const CallId& id);

  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_acquire); }
  /// Each gives the oldest first.
  [[nodiscard]] Deliveries for_key(const Fingerprint& key) const;
  [[nodiscard]] Deliveries for_tag(Tag tag, std::size_t most) const;

 private:
  mutable std::mutex mutex_;
  std::uint64_t node_;
  std::int64_t last_number_ = 0;
  std::vector<KeyId> spare_keys_;
  /// By number. Null for a call that has nothing kept.
  std::map<std::int64_t, std::shared_ptr<const Delivery>> open_;
  absl::flat_hash_map<Fingerprint, absl::InlinedVector<std::int64_t, 1>, FingerprintHash> numbers_by_key_;
  std::atomic<std::size_t> size_{0};
};

}  // namespace penstock::store
