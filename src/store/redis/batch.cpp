#include "store/redis/batch.hpp"

#include <utility>

namespace penstock::store {

bool Batch::add(const Task& task, Recipient& recipient) {
  const std::span<const Claim> claims = task.demand.claims;
  // The script opens a key under one set of settings, so plans that differ on them, as across a reload, go
  // apart. Slots bring their settings with each claim.
  for (const Claim& claim : claims) {
    const std::uint16_t entry = index_entry(claim.key);
    if (entry != 0 && keys_[entry - 1].limit != claim.limit && claim.limit->slots() == nullptr) return false;
  }
  if (books_.empty() || books_.back().get() != task.book) books_.push_back(task.book->shared_from_this());

  const std::size_t first_claim = claims_.size();
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const Claim& claim = claims[i];
    std::uint16_t& entry = index_entry(claim.key);
    if (entry == 0) {
      keys_.push_back({.fingerprint = claim.key,
                       .limit = claim.limit,
                       .id = task.key(i),
                       .epoch = spent_.epoch(claim.key)});
      program_.add_key(*claim.limit);
      entry = static_cast<std::uint16_t>(keys_.size());
    }
    keys_[entry - 1].refunded |= task.demand.action == Action::refund;
    if (task.demand.action == Action::take && !keys_[entry - 1].taken_from) {
      keys_[entry - 1].taken_from = true;
      // A release that came first named no real limit.
      keys_[entry - 1].limit = claim.limit;
    }
    claims_.push_back(claim);
    claim_keys_.push_back(entry - 1);
    claim_ids_.push_back(keys_[entry - 1].id);
  }
  if (task.mark) {
    program_.add_give_back(claim_keys_.back(), claims.front().units, *task.mark);
  } else {
    program_.add_plan(task.demand, std::span{claim_keys_}.subspan(first_claim));
  }
  must_arrive_ |= task.must_arrive();
  entries_.push_back({std::move(recipient), task.book, task.demand.ticket, task.mark, task.demand.action,
                      task.demand.needs_redis, static_cast<std::uint16_t>(first_claim),
                      static_cast<std::uint16_t>(claims.size())});
  return true;
}

bool Batch::has_only_the_like_of(const Task& task) const {
  const auto acts_alike = [&](const Entry& entry) { return entry.action == task.demand.action; };
  return keys_.size() == 1 && keys_.front().fingerprint == task.demand.claims.front().key &&
         std::ranges::all_of(entries_, acts_alike);
}

std::uint16_t& Batch::index_entry(const Fingerprint& key) {
  std::size_t at = key.low % index_.size();
  while (index_[at] != 0 && keys_[index_[at] - 1].fingerprint != key) at = (at + 1) % index_.size();
  return index_[at];
}

std::vector<Write> Batch::writes_that_must_arrive() const {
  std::vector<Write> writes;
  for (std::size_t i = 0; i < size(); ++i) {
    const Task one = task(i);
    for (std::size_t claim = 0; one.must_arrive() && claim < one.keys.size(); ++claim) {
      if (!one.demand.claims[claim].limit->is_guard()) writes.push_back(one.write(claim));
    }
  }
  return writes;
}

void Batch::write_arguments(redis::Arguments& out, const KeyShape& shape, const CallSettings& call) {
  const std::string_view program = program_.encode(call);
  out.begin(keys_.size() + (call.id ? 1 : 0));
  for (const std::uint16_t number : program_.key_order()) {
    name_.clear();
    append_key(name_, shape, keys_[number].id);
    out.add(name_);
  }
  if (call.id) {
    name_.clear();
    append_key(name_, shape, call.id->key, "call:");
    out.add(name_);
  }
  out.add(program);
  if (const std::string_view give_backs = program_.encode_give_backs(); !give_backs.empty())
    out.add(give_backs);
  sent_at_ = spent_.now();
}

bool Batch::understands(redis::Reply reply) const {
  return reply.size() == keys_.size() + 1 && reply[keys_.size()].integer().has_value();
}

Instant Batch::decide(redis::Reply reply) {
  if (snapshots_.size() < keys_.size()) snapshots_.resize(keys_.size());
  std::size_t position = 0;
  for (const std::uint16_t number : program_.key_order()) {
    snapshots_[number].read(*keys_[number].limit, reply[position++].text());
  }
  const Instant now{algorithms::Micros{*reply[position].integer()}};
  marks_.assign(claims_.size(), now);
  for (const Entry& entry : entries_) replay(entry, now);
  tell_spent_keys(now);
  tell_last_known(now);
  return now;
}

/// The script applied the same tasks to the same state at the same time, so this finds what it decided.
void Batch::replay(const Entry& entry, Instant now) {
  // The state that it reports is that after the give-backs.
  if (entry.mark) {
    decisions_.emplace_back();
    return;
  }
  const std::span<const std::uint16_t> keys = part(claim_keys_, entry);
  PerClaim<Counter> counters;
  for (const std::uint16_t key : keys) counters.push_back(snapshots_[key].counter());
  decisions_.push_back(step({entry.action, part(claims_, entry), entry.ticket}, counters, now));
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys_[keys[i]].refused |= !decisions_.back().allowed;
    if (entry.action == Action::release && decisions_.back().allowed) ++keys_[keys[i]].released;
    const auto* ledger = std::get_if<algorithms::Ledger*>(&counters[i].state);
    if (ledger != nullptr && !(*ledger)->entries().empty()) {
      marks_[entry.first_claim + i] = (*ledger)->entries().back().expires;
    }
  }
}

void Batch::tell_spent_keys(Instant now) {
  for (std::size_t number = 0; number < keys_.size(); ++number) {
    const Key& key = keys_[number];
    // Another node can free a slot at any moment.
    if (key.limit->slots() != nullptr) continue;
    if (key.refunded) {
      spent_.forget(key.fingerprint);
    } else if (key.refused) {
      spent_.remember(key.fingerprint, *key.limit, key.epoch, snapshots_[number], {sent_at_, now});
    } else {
      spent_.outdate(key.fingerprint);
    }
  }
}

void Batch::tell_last_known(Instant now) {
  for (std::size_t number = 0; number < keys_.size(); ++number) {
    const Key& key = keys_[number];
    if (key.limit->outage_mode != OnStoreError::local || key.limit->is_probes()) continue;
    if (key.limit->slots() == nullptr || key.taken_from) {
      last_known_.remember(*key.limit, key.fingerprint, key.id, snapshots_[number].counter(), now);
    } else if (key.released > 0) {
      last_known_.release_slots(key.fingerprint, key.released, true);
    }
  }
}

void Batch::lose() {
  for (const Key& key : keys_) {
    if (key.refunded) spent_.forget(key.fingerprint);
  }
}

void Batch::forget_last_known() {
  for (const Key& key : keys_) last_known_.forget(key.fingerprint);
}

Task Batch::task(std::size_t index) const {
  const Entry& entry = entries_[index];
  return {.book = entry.book,
          .demand = {entry.action, part(claims_, entry), entry.ticket, entry.needs_redis},
          .keys = part(claim_ids_, entry),
          .mark = entry.mark};
}

void Batch::clear() {
  decisions_.clear();
  entries_.clear();
  claims_.clear();
  claim_keys_.clear();
  claim_ids_.clear();
  keys_.clear();
  index_.fill(0);
  program_.clear();
  must_arrive_ = false;
  books_.clear();
}

}  // namespace penstock::store
