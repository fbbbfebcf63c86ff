#include "store/redis/batch.hpp"

#include <fmt/format.h>

#include <utility>

#include "store/redis/redis_store.hpp"

namespace penstock::store {
bool Batch::add(const Plan& plan, DecisionCallback& done) {
  const std::span<const Claim> claims = plan.claims();
  if (full()) return false;
  // The script opens a key under one set of settings, so plans that differ on them, as across a reload, go
  // apart. Slots bring their settings with each claim.
  for (const Claim& claim : claims) {
    const std::uint16_t entry = index_entry(claim.key);
    if (entry != 0 && keys_[entry - 1].limit != claim.limit && claim.limit->slots() == nullptr) return false;
  }
  if (books_.empty() || books_.back().get() != &plan.book()) books_.push_back(plan.book().shared_from_this());

  const std::size_t first_claim = claims_.size();
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const Claim& claim = claims[i];
    std::uint16_t& entry = index_entry(claim.key);
    if (entry == 0) {
      const std::size_t start = names_.size();
      append_key(names_, prefix_, plan.key_id(i));
      keys_.push_back({.fingerprint = claim.key,
                       .limit = claim.limit,
                       .name_start = static_cast<std::uint32_t>(start),
                       .name_size = static_cast<std::uint32_t>(names_.size() - start),
                       .epoch = spent_.epoch(claim.key)});
      program_.add_key(*claim.limit);
      entry = static_cast<std::uint16_t>(keys_.size());
    }
    keys_[entry - 1].refunded |= plan.action() == Action::refund;
    claims_.push_back(claim);
    claim_keys_.push_back(entry - 1);
  }
  program_.add_plan(plan.demand(), std::span{claim_keys_}.subspan(first_claim));
  plans_.push_back({std::move(done), plan.demand().ticket, plan.action(),
                    static_cast<std::uint16_t>(first_claim), static_cast<std::uint16_t>(claims.size())});
  return true;
}

std::uint16_t& Batch::index_entry(const Fingerprint& key) {
  std::size_t at = key.low % index_.size();
  while (index_[at] != 0 && keys_[index_[at] - 1].fingerprint != key) at = (at + 1) % index_.size();
  return index_[at];
}

std::string_view Batch::command(Script script, std::optional<Instant> now) {
  static const std::string script_hash = sha1_in_hex(step_script());
  const std::string_view argument = program_.encode(now);
  command_.clear();
  redis::begin_command(command_, keys_.size() + 4);
  redis::add_word(command_, script == Script::by_hash ? "EVALSHA" : "EVAL");
  redis::add_word(command_, script == Script::by_hash ? script_hash : step_script());
  redis::add_word(command_, fmt::format_int{keys_.size()}.c_str());
  for (const std::uint16_t number : program_.key_order()) {
    redis::add_word(command_,
                    std::string_view{names_}.substr(keys_[number].name_start, keys_[number].name_size));
  }
  redis::add_word(command_, argument);
  sent_as_ = script;
  sent_at_ = spent_.now();
  return command_;
}

bool Batch::understands(redis::Reply reply) const {
  return reply.size() == keys_.size() + 1 && reply[keys_.size()].integer().has_value();
}

void Batch::complete(redis::Reply reply) {
  if (snapshots_.size() < keys_.size()) snapshots_.resize(keys_.size());
  std::size_t position = 0;
  for (const std::uint16_t number : program_.key_order()) {
    snapshots_[number].read(*keys_[number].limit, reply[position++].text());
  }
  const Instant now{algorithms::Micros{*reply[position].integer()}};
  decide(now);
  tell_spent_keys(now);
  answer();
}

void Batch::fail(RedisStore& store) {
  for (const Waiting& plan : plans_) decisions_.push_back(store.without_redis(demand_of(plan)));
  for (const Key& key : keys_) {
    if (key.refunded) spent_.forget(key.fingerprint);
  }
  answer();
}

/// The script applied the same plans to the same state at the same time, so this finds what it decided.
void Batch::decide(Instant now) {
  for (const Waiting& plan : plans_) {
    const auto keys = std::span{claim_keys_}.subspan(plan.first_claim, plan.claims);
    PerClaim<Counter> counters;
    for (const std::uint16_t key : keys) counters.push_back(snapshots_[key].counter());
    decisions_.push_back(step(demand_of(plan), counters, now));
    if (decisions_.back().allowed) continue;
    for (const std::uint16_t key : keys) keys_[key].refused = true;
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

void Batch::answer() {
  for (std::size_t i = 0; i < plans_.size(); ++i) plans_[i].done(decisions_[i]);
  decisions_.clear();
  plans_.clear();
  claims_.clear();
  claim_keys_.clear();
  keys_.clear();
  index_.fill(0);
  names_.clear();
  program_.clear();
  books_.clear();
}

}  // namespace penstock::store
