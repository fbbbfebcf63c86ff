#include "store/memory/memory_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "store/memory/bucket_table.hpp"
#include "store/memory/tables.hpp"
#include "store/step_parts.hpp"
#include "text/quote.hpp"

namespace penstock::store {
namespace {

using algorithms::BanState;
using algorithms::BucketState;
using algorithms::Holders;
using algorithms::Ledger;
using algorithms::Marks;

/// Many small tables keep the pause short when one grows or is swept.
constexpr std::size_t max_shards = 256;
constexpr std::size_t min_keys_in_a_shard = 4096;
constexpr std::size_t overflow_counters_for_a_limit = 1024;

/// A shard is swept when it has done this much work for each key it kept last time. An insertion counts for
/// more than a visit, so a table holds at most half as many dead keys again as it had live ones.
constexpr std::ptrdiff_t work_for_each_key = 16;
constexpr std::ptrdiff_t work_of_an_insertion = 32;
constexpr std::ptrdiff_t least_work_between_sweeps = 1024;
/// A store that is full looks for room sooner, but spends only a small share of its time doing so.
constexpr algorithms::Micros rest_for_each_key{20};

}  // namespace

struct alignas(64) MemoryStore::Shard {
  /// In a large table, the wait for memory can pass while the clock is read.
  void prefetch(const Claim& claim) const {
    if (claim.limit->bucket() != nullptr) buckets.prefetch(claim.key);
    if (std::holds_alternative<algorithms::Window>(claim.limit->settings)) ledgers.prefetch(claim.key);
  }

  /// Returns how many keys it added.
  std::size_t put(const Fingerprint& key, const BucketState& state) {
    if (state.used == 0 && buckets.find(key) == nullptr) return 0;
    const std::size_t before = buckets.size();
    buckets.write(buckets.insert(key), state);
    if (buckets.size() == before) return 0;
    note_insertion(key);
    return 1;
  }

  void note_insertion(const Fingerprint& key) {
    work_until_sweep -= work_of_an_insertion;
    if (groups) groups->add(key.group());
  }

  const GroupCounts& group_counts() {
    if (groups) return *groups;
    GroupCounts& counts = groups.emplace();
    buckets.count_groups(counts);
    count_groups(ledgers, counts);
    count_groups(slots, counts);
    count_groups(bans, counts);
    count_groups(marks, counts);
    return counts;
  }

  std::mutex mutex;
  std::ptrdiff_t work_until_sweep = least_work_between_sweeps;
  BucketTable buckets;
  StateTable<Ledger> ledgers;
  StateTable<Holders> slots;
  StateTable<BanState> bans;
  StateTable<Marks> marks;
  Instant rested_at = Instant::min();
  /// Counted only while the store is full, and again after each sweep.
  std::optional<GroupCounts> groups;
};

/// One claim's counter, between finding it and saving it. A new counter lives here until it is written, so
/// that a refusal stores nothing.
class MemoryStore::Visit {
 public:
  Visit(MemoryStore& store, const Demand& demand, const Claim& claim, Instant now)
      : shard_(store.shard_of(claim)), key_(claim.key) {
    if (claim.limit->bucket() != nullptr) {
      find_bucket(store, claim, now);
    } else if (std::holds_alternative<algorithms::Ban>(claim.limit->settings)) {
      find(store, shard_.bans, claim, now);
    } else if (std::holds_alternative<algorithms::Fairness>(claim.limit->settings)) {
      find(store, shard_.marks, claim, now);
    } else if (claim.limit->slots() == nullptr) {
      find(store, shard_.ledgers, claim, now);
      counter_.wall_offset = store.clock_.wall_offset(now);
    } else {
      if (demand.action != Action::take) follow_ticket(store, demand.ticket);
      find(store, shard_.slots, claim, now);
    }
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  [[nodiscard]] Counter counter() const { return counter_; }
  /// A key without a ban needs no room for one.
  [[nodiscard]] bool overflowed() const {
    return counter_.shared && !std::holds_alternative<BanState*>(counter_.state);
  }

  /// Returns how many keys it added. It may move other visits' counters, so it comes last.
  std::size_t save() {
    if (const auto* bucket = std::get_if<BucketCopy>(&fresh_))
      return bucket->state == bucket->before ? 0 : shard_.put(key_, bucket->state);
    if (auto* ledger = std::get_if<Kept<Ledger>>(&fresh_)) return save(shard_.ledgers, *ledger);
    if (auto* holders = std::get_if<Kept<Holders>>(&fresh_)) return save(shard_.slots, *holders);
    if (auto* record = std::get_if<Kept<BanState>>(&fresh_)) return save(shard_.bans, *record);
    if (auto* marks = std::get_if<Kept<Marks>>(&fresh_)) return save(shard_.marks, *marks);
    return 0;
  }

 private:
  struct BucketCopy {
    BucketState before;
    BucketState state = before;
  };

  /// A ticket does not know its limit, so all limits' slots overflow into the same counters.
  [[nodiscard]] Fingerprint overflow_key(const MemoryStore& store, const rules::Limit& limit) const {
    const std::uint64_t id = (limit.slots() != nullptr ? rules::Limit::of_ticket(false) : limit).signature_id;
    const std::uint64_t choice = key_.low % (overflow_counters_for_a_limit / store.shard_count_);
    return {absl::HashOf(id, choice), key_.group()};
  }

  /// The store may have been full when the ticket took its slot.
  void follow_ticket(const MemoryStore& store, TicketId ticket) {
    const auto shared = shard_.slots.find(overflow_key(store, rules::Limit::of_ticket(false)));
    const auto own = shard_.slots.find(key_);
    const auto holds = [&](auto found) {
      return found != shard_.slots.end() && found->second.state.has(ticket);
    };
    if (holds(shared) && !holds(own)) key_ = shared->first;
  }

  void find_bucket(const MemoryStore& store, const Claim& claim, Instant now) {
    const rules::Limit& limit = *claim.limit;
    const BucketTable::Entry* entry = shard_.buckets.find(key_);
    const bool overflows = entry == nullptr && !store.has_room_for(shard_, claim);
    if (overflows) {
      key_ = overflow_key(store, limit);
      entry = shard_.buckets.find(key_);
    }
    const BucketCopy copy{entry != nullptr ? shard_.buckets.read(*entry, *limit.bucket(), now)
                                           : BucketState{}};
    counter_ = {&fresh_.emplace<BucketCopy>(copy).state, nullptr, overflows};
  }

  template <class State>
  void find(const MemoryStore& store, StateTable<State>& table, const Claim& claim, Instant now) {
    auto found = table.find(key_);
    const bool overflows = found == table.end() && !store.has_room_for(shard_, claim);
    if (overflows) {
      key_ = overflow_key(store, *claim.limit);
      found = table.find(key_);
    }
    Kept<State>& slot = found == table.end() ? fresh_.emplace<Kept<State>>() : found->second;
    if (found != table.end() && slot.drop_at <= now) slot.state = {};
    counter_ = {&slot.state, &slot.drop_at, overflows};
  }

  template <class State>
  std::size_t save(StateTable<State>& table, Kept<State>& slot) {
    if (slot.drop_at == Instant::min()) return 0;
    table.emplace(key_, std::move(slot));
    shard_.note_insertion(key_);
    return 1;
  }

  Shard& shard_;
  Fingerprint key_;
  Counter counter_;
  std::variant<std::monostate, BucketCopy, Kept<Ledger>, Kept<Holders>, Kept<BanState>, Kept<Marks>> fresh_;
};

MemoryStore::MemoryStore(std::size_t max_keys, Clock clock, std::shared_ptr<Incidents> incidents)
    : Store(std::move(incidents)),
      max_keys_(max_keys),
      clock_(std::move(clock)),
      shard_count_(std::clamp<std::size_t>(max_keys / min_keys_in_a_shard, 1, max_shards)),
      shards_(shard_count_) {}

MemoryStore::~MemoryStore() = default;

Decision MemoryStore::apply(const Demand& demand) {
  return is_one_bucket(demand) ? apply_to_bucket(demand.action, demand.claims.front()) : apply_to_any(demand);
}

[[gnu::flatten]] Decision MemoryStore::apply_to_bucket(Action action, const Claim& claim) {
  Shard& shard = shard_of(claim);
  std::unique_lock lock{shard.mutex};
  shard.prefetch(claim);
  const Instant at = now();
  sweep_if_due(shard, at);

  const algorithms::Pace& pace = *claim.limit->bucket();
  const BucketTable::Entry* entry = shard.buckets.find(claim.key);
  if (entry == nullptr && full()) {
    lock.unlock();
    return apply_to_any({action, {&claim, 1}});
  }
  // A function with one result to return builds it in the caller's place.
  return [&] {
    BucketState state = entry != nullptr ? shard.buckets.read(*entry, pace, at) : BucketState{};
    Decision decision = step_one_bucket(action, claim, state, at);
    // Even a refusal may have converted the state.
    if (entry != nullptr) {
      shard.buckets.write(*entry, state);
    } else if (state.used > 0) {
      count_added(shard.put(claim.key, state));
    }
    return decision;
  }();
}

[[gnu::noinline]] Decision MemoryStore::apply_to_any(const Demand& demand) {
  const std::span<const Claim> claims = demand.claims;

  // Locking in one order rules out deadlock.
  PerClaim<Shard*> shards;
  for (const Claim& claim : claims) {
    if (std::ranges::count(shards, &shard_of(claim)) == 0) shards.push_back(&shard_of(claim));
  }
  if (shards.size() > 1) std::ranges::sort(shards);
  PerClaim<std::scoped_lock<std::mutex>> locks;
  for (Shard* shard : shards) locks.emplace_back(shard->mutex);

  for (const Claim& claim : claims) shard_of(claim).prefetch(claim);
  // Read under the locks: with an older time, a caller could reopen a window that another has swept away.
  const Instant at = now();
  for (Shard* shard : shards) sweep_if_due(*shard, at);

  PerClaim<Visit> visits;
  PerClaim<Counter> counters;
  for (const Claim& claim : claims)
    counters.push_back(visits.emplace_back(*this, demand, claim, at).counter());
  Decision decision = step(demand, counters, at);

  const rules::Limit* overflowed = nullptr;
  for (std::size_t i = 0; i < visits.size(); ++i) {
    if (visits[i].overflowed()) overflowed = claims[i].limit;
    count_added(visits[i].save());
  }
  if (overflowed == nullptr) return decision;

  locks.clear();
  decision.degraded = true;
  incidents()->note(Incident::keys_full, [&] {
    return fmt::format(
        "this node holds its {} keys, so new keys of limit {} share counters; raise --max-keys", max_keys_,
        quote(overflowed->name.text));
  });
  return decision;
}

/// A limit that has filled the store must not take the others' counters away, so they may go past its bound.
bool MemoryStore::has_room_for(Shard& shard, const Claim& claim) const {
  if (!full() || claim.limit->per.empty()) return true;
  return size() / 2 < max_keys_ + overflow_counters_for_a_limit &&
         shard.group_counts().is_minor(claim.key.group());
}

inline void MemoryStore::count_added(std::size_t keys) {
  if (keys > 0) size_.fetch_add(keys, std::memory_order_relaxed);
}

inline void MemoryStore::sweep_if_due(Shard& shard, Instant now) {
  if (--shard.work_until_sweep < 0 || (full() && shard.rested_at <= now)) sweep(shard, now);
}

bool MemoryStore::sweep_next_shard() {
  Shard& shard = shards_[shards_swept_++ % shard_count_];
  const std::scoped_lock lock{shard.mutex};
  sweep(shard, now());
  return &shard != &shards_.back();
}

void MemoryStore::with_counter(const Claim& claim,
                               const std::function<void(const Counter&, Instant)>& visit) {
  const std::scoped_lock lock{shard_of(claim).mutex};
  const Instant at = now();
  Visit found{*this, {}, claim, at};
  visit(found.counter(), at);
  count_added(found.save());
}

MemoryStore::Shard& MemoryStore::shard_of(const Claim& claim) {
  // The last shard gets twice as many keys as the first. Their tables then double one after another, not all
  // at once, and together are always about 60% full. For u in [0, 1), this is u (4 - u) / 3.
  const std::uint64_t u = claim.key.high >> 48U;
  return shards_[(u * ((4U << 16U) - u) / 3 * shard_count_) >> 32U];
}

[[gnu::noinline]] void MemoryStore::sweep(Shard& shard, Instant now) {
  const std::size_t dropped = shard.buckets.drop_full(now) + drop_full(shard.ledgers, now) +
                              drop_full(shard.slots, now) + drop_full(shard.bans, now) +
                              drop_full(shard.marks, now);
  if (dropped > 0) size_.fetch_sub(dropped, std::memory_order_relaxed);
  const auto kept = static_cast<std::ptrdiff_t>(shard.buckets.size() + shard.ledgers.size() +
                                                shard.slots.size() + shard.bans.size() + shard.marks.size());
  shard.work_until_sweep = std::max(least_work_between_sweeps, kept * work_for_each_key);
  shard.groups.reset();
  shard.rested_at = now + kept * rest_for_each_key;
}

}  // namespace penstock::store
