#include "store/outage/last_known.hpp"

#include <algorithm>

namespace penstock::store {

void LastKnown::remember(const rules::Limit& limit, const Fingerprint& key, const KeyId& id,
                         const Counter& counter, Instant now) {
  using namespace algorithms;
  if (auto* const* bucket = std::get_if<BucketState*>(&counter.state)) {
    put(key, id, **bucket, now + BucketMeter{*limit.bucket(), **bucket, now}.reset_after(), now);
  } else if (const auto* const* ledger = std::get_if<Ledger*>(&counter.state)) {
    put(key, id, **ledger, (*ledger)->entries().empty() ? now : (*ledger)->entries().back().expires, now);
  } else if (const auto* const* ban = std::get_if<BanState*>(&counter.state)) {
    put(key, id, BanState{(*ban)->until, (*ban)->length}, (*ban)->until, now);
  } else if (const auto* const* holders = std::get_if<Holders*>(&counter.state)) {
    const Instant last_lapse = (*holders)->size() > 0 ? now + limit.slots()->lease : now;
    put(key, id, HeldSlots{(*holders)->size(), 0, last_lapse}, last_lapse, now);
  }
}

template <class Kind>
void LastKnown::put(const Fingerprint& key, const KeyId& id, const Kind& state, Instant full_at,
                    Instant now) {
  if (!allocated_.load(std::memory_order_acquire)) {
    std::call_once(allocation_, [this] {
      sets_.resize(sets);
      entries_.resize(max_keys);
    });
    allocated_ = true;
  }
  const std::size_t number = set_of(key);
  Set& set = sets_[number];
  const std::scoped_lock lock{mutex_of(number)};
  std::size_t way = std::ranges::find(set.keys, key.low) - set.keys.begin();
  if (way == ways) {
    if (full_at <= now) return;
    way = std::ranges::min_element(set.full_at) - set.full_at.begin();
    set.keys[way] = key.low;
  }
  set.full_at[way] = full_at;
  Entry& entry = entries_[(number * ways) + way];
  entry.id = id;
  entry.seen = now;
  entry.state = state;
}

LastKnown::Entry* LastKnown::entry_of(const Fingerprint& key) {
  if (!allocated_.load(std::memory_order_acquire)) return nullptr;
  const auto& keys = sets_[set_of(key)].keys;
  const std::size_t way = std::ranges::find(keys, key.low) - keys.begin();
  return way == ways ? nullptr : &entries_[(set_of(key) * ways) + way];
}

void LastKnown::release_slots(const Fingerprint& key, std::int64_t count, bool in_redis) {
  const std::scoped_lock lock{mutex_of(set_of(key))};
  Entry* entry = entry_of(key);
  auto* slots = entry != nullptr ? std::get_if<HeldSlots>(&entry->state) : nullptr;
  if (slots == nullptr) return;
  if (in_redis) {
    slots->count = std::max<std::int64_t>(0, slots->count - count);
    slots->released = std::max<std::int64_t>(0, slots->released - count);
  } else {
    slots->released += count;
  }
}

void LastKnown::forget(const Fingerprint& key) {
  const std::scoped_lock lock{mutex_of(set_of(key))};
  if (entry_of(key) != nullptr) std::ranges::replace(sets_[set_of(key)].keys, key.low, std::uint64_t{0});
}

void LastKnown::clear(std::span<const KeyId> keys, Instant time) {
  if (!allocated_.load(std::memory_order_acquire)) return;
  for (std::size_t set = 0; set < sets; ++set) {
    const std::scoped_lock lock{mutex_of(set)};
    for (Entry& entry : std::span{entries_}.subspan(set * ways, ways)) {
      if (entry.seen <= time && std::ranges::count(keys, entry.id) > 0)
        std::visit([](auto& state) { state = {}; }, entry.state);
    }
  }
}

std::optional<LastKnown::State> LastKnown::find(const Fingerprint& key) {
  const std::scoped_lock lock{mutex_of(set_of(key))};
  const Entry* entry = entry_of(key);
  return entry != nullptr ? std::optional{entry->state} : std::nullopt;
}

}  // namespace penstock::store
