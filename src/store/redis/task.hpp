#pragma once

#include <optional>
#include <penstock/decision.hpp>
#include <span>

#include "store/outage/outbox.hpp"
#include "store/plan.hpp"
#include "store/steady.hpp"

namespace penstock::store {

class Relay;

/// A view of a plan, or of a part of one, on its way to Redis.
struct Task {
  const rules::Rulebook* book = nullptr;
  Demand demand{};
  /// They match the claims. Without them `plan` names the keys, so that one already in a batch is not hashed.
  std::span<const KeyId> keys{};
  const Plan* plan = nullptr;
  /// When its request arrived, unless that is now.
  Steady::time_point since = Steady::time_point::max();
  /// Makes a refund of one claim a give-back of the take that left this mark: for a bucket the time of that
  /// take, and for a window the expiry of the entry that it joined.
  std::optional<Instant> mark{};
  /// It finishes what Redis has begun. Behind a flood of new requests it would be too late, and that work
  /// wasted.
  bool urgent = false;

  [[nodiscard]] KeyId key(std::size_t index) const {
    return keys.empty() ? plan->key_id(index) : keys[index];
  }
  /// Whether it is a charge, refund or give-back that is sent until Redis has it.
  [[nodiscard]] bool must_arrive() const {
    return (demand.action == Action::charge || demand.action == Action::refund) && !demand.needs_redis;
  }
  /// One of its claims, in a form that outlives it.
  [[nodiscard]] Write write(std::size_t index) const {
    return {book->shared_from_this(), demand.action, demand.claims[index], key(index), demand.ticket, mark};
  }
  static Task of(const Write& write) {
    return {.book = write.book.get(),
            .demand = {write.action, {&write.claim, 1}, write.ticket},
            .keys = {&write.key, 1},
            .mark = write.mark};
  }
};

/// Who waits for a task: a caller, a relay whose leg it is, or nobody.
struct Recipient {
  DecisionCallback done{};
  Relay* relay = nullptr;
  /// Nobody waits any more, as the task has been answered without Redis.
  bool was_degraded = false;

  explicit operator bool() const { return done || relay != nullptr; }
};

}  // namespace penstock::store
