// The store's one operation: apply a plan to its counters, all or nothing.
#pragma once

#include <boost/container/static_vector.hpp>
#include <optional>
#include <penstock/decision.hpp>
#include <span>
#include <variant>

#include "algorithms/bucket.hpp"
#include "algorithms/window.hpp"
#include "store/plan.hpp"

namespace penstock::store {

/// The first instant at which Redis would have forgotten a state that matters until `end`. It keeps a key
/// through the millisecond in which it expires.
inline Instant forgotten_at(Instant end) {
  return std::chrono::ceil<std::chrono::milliseconds>(end) + std::chrono::milliseconds{1};
}

struct Counter {
  /// Sets drop_at, for a state that matters until then.
  void keep_until(Instant end) const {
    if (drop_at != nullptr) *drop_at = end == Instant::min() ? end : forgotten_at(end);
  }

  /// In the order of a limit's settings.
  std::variant<algorithms::BucketState*, algorithms::Ledger*, algorithms::Holders*, algorithms::BanState*,
               algorithms::Marks*>
      state;
  /// If given, a write sets it. A bucket has none, as its state tells.
  Instant* drop_at = nullptr;
  /// Other keys have it too, as the store is full.
  bool shared = false;
  /// For a window: how far the wall clock is ahead of the store's.
  algorithms::Micros wall_offset{0};
};

template <class Item>
using PerClaim = boost::container::static_vector<Item, max_claims>;

/// `counters` matches the claims. What a counter has in use changes only if the decision allows and its claim
/// has units, or as slots lapse.
Decision step(const Demand& demand, const PerClaim<Counter>& counters, Instant now);

/// Whether it is one claim on one bucket, as nearly all are.
inline bool is_one_bucket(const Demand& demand) {
  return demand.claims.size() == 1 && demand.claims.front().limit->bucket() != nullptr;
}

/// The answer to an action on a ticket's probe carries the results of that round's probes so far.
algorithms::Counts ended_probes(const Decision& answer);

Reason refusal_by(const rules::Limit& limit);

/// The answer if no counter can change it: the plan has no claims, or one on a closed limit. A store takes
/// only other plans.
std::optional<Decision> foregone(const Plan& plan);

/// The answer when the store cannot give one.
Decision unavailable();
/// The answer when it could, but not in time. It is not `degraded`, as the limits are still in force.
Decision overloaded();

}  // namespace penstock::store
