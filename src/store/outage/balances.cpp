#include "store/outage/balances.hpp"

#include <algorithm>

#include "rules/limit_rule.hpp"
#include "store/memory/tables.hpp"

namespace penstock::store {
namespace {

/// A limit that denies has no share, so nothing shows how much of a charge has refilled.
bool is_owed_in_full(const rules::Limit& limit) { return limit.outage_mode == OnStoreError::deny; }

}  // namespace

Instant end_of_effect(const Claim& claim, Instant now) {
  const rules::Limit& limit = *claim.limit;
  const algorithms::Bucket* bucket = limit.bucket();
  if (bucket == nullptr) return std::get<algorithms::Window>(limit.settings).expiry(now);
  if (is_owed_in_full(limit)) return Instant::max();
  return now + bucket->drain_time(std::min(bucket->holds + claim.units, bucket->ceiling), 0);
}

void Balances::add(const Change& change, std::int64_t before) {
  const Claim& claim = change.whole;
  const rules::Limit& limit = *claim.limit;
  const auto [found, is_new] = by_tag_[tag_of(change.key)].try_emplace(claim.key);
  if (is_new) ++size_;
  Balance& balance = found->second;
  if (balance.book.get() != &change.book) balance.book = change.book.shared_from_this();
  balance.limit = &limit;
  balance.key = change.key;
  balance.nodes = change.nodes;

  const Instant now = shares_.counters().now();
  if (limit.slots() != nullptr) {
    shares_.counters().with_counter(shares_.part_of(claim, change.nodes), [&](const Counter& counter,
                                                                              Instant) {
      // A renewal does not come this way, so the balance outlasts the leases by one more.
      balance.charge_expires =
          std::max(now, std::get<algorithms::Holders*>(counter.state)->last_lapse()) + limit.slots()->lease;
    });
    return;
  }
  const bool in_full = is_owed_in_full(limit);
  if (balance.refund_expires <= now) balance.to_refund = 0;
  if (balance.charge_expires <= now) balance.to_charge = 0;
  if (!in_full) balance.to_charge = std::min(balance.to_charge, before);
  if (change.action != Action::refund) {
    balance.to_charge = std::min(balance.to_charge + claim.units, algorithms::max_used);
    balance.charge_expires =
        in_full ? end_of_effect(claim, now) : shares_.use_of(shares_.part_of(claim, change.nodes)).ends;
    return;
  }

  const std::int64_t cancelled = std::min(claim.units, balance.to_charge);
  balance.to_charge -= cancelled;
  // The rest is of what Redis was charged before the outage.
  if (claim.units == cancelled) return;
  balance.to_refund = std::min(balance.to_refund + claim.units - cancelled, algorithms::max_used);
  // A later refund must not keep the earlier ones alive.
  if (balance.refund_expires <= now) balance.refund_expires = end_of_effect(claim, now);
}

std::vector<Write> Balances::take(Tag tag, const Fingerprint* first, std::size_t enough) {
  Table& table = by_tag_[tag];
  std::vector<Write> writes;
  const auto remove = [&](Table::iterator balance) {
    add_writes(balance->first, balance->second, writes);
    table.erase(balance);
    --size_;
  };
  if (first != nullptr && table.contains(*first)) remove(table.find(*first));
  for (auto next = table.begin(); next != table.end() && writes.size() < enough;) remove(next++);
  if (table.empty()) table = {};
  return writes;
}

void Balances::add_writes(const Fingerprint& key, const Balance& balance, std::vector<Write>& writes) {
  const rules::Limit& limit = *balance.limit;
  const Claim whole{.limit = &limit, .key = key, .slot_key = balance.key};
  const Claim part = shares_.part_of(whole, balance.nodes);
  const auto add = [&](Action action, std::int64_t units, Instant expires) -> Write& {
    Write& write = writes.emplace_back(Write{balance.book, action, whole, balance.key});
    write.claim.units = units;
    write.expires = expires;
    return write;
  };
  if (limit.slots() != nullptr) {
    shares_.counters().with_counter(part, [&](const Counter& counter, Instant now) {
      if (counter.shared) return;
      for (const auto& [lapses, ticket] : std::get<algorithms::Holders*>(counter.state)->by_lapse()) {
        if (lapses <= now) continue;
        Write& write = add(Action::take, (lapses - now).count(), lapses);
        write.ticket = ticket;
        // The call is running whether or not Redis has room for it.
        write.claim.kept = -rules::max_concurrency;
      }
    });
    return;
  }
  // The refund is of what Redis was charged before, so it must not take from what follows.
  if (balance.to_refund > 0) add(Action::refund, balance.to_refund, balance.refund_expires);
  const std::int64_t units =
      is_owed_in_full(limit) ? balance.to_charge : std::min(balance.to_charge, shares_.use_of(part).units);
  if (units > 0) add(Action::charge, units, balance.charge_expires);
}

void Balances::sweep() {
  const Instant now = shares_.counters().now();
  size_ -= drop_from(by_tag_[tags_swept_++ % tag_count], [now](const auto& entry) {
    return std::max(entry.second.charge_expires, entry.second.refund_expires) <= now;
  });
}

}  // namespace penstock::store
