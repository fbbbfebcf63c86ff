// The fallback's answers. settlement.cpp has what it does when Redis returns.
#include "store/outage/fallback.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "store/step.hpp"

namespace penstock::store {
namespace {

bool is_local(const Claim& claim) { return claim.limit->outage_mode == OnStoreError::local; }
bool denies(const Claim& claim) { return claim.limit->outage_mode == OnStoreError::deny; }
bool is_rate(const Claim& claim) { return !claim.limit->is_guard() && claim.limit->slots() == nullptr; }
/// Whether Redis must be told of it.
bool is_recorded(const Claim& claim) {
  return claim.units > 0 && !claim.limit->is_guard() && !claim.limit->is_probes();
}

}  // namespace

Fallback::Fallback(std::int64_t expected_nodes, std::size_t max_keys, Clock clock,
                   std::shared_ptr<Incidents> incidents)
    : max_keys_(max_keys),
      incidents_(std::move(incidents)),
      clock_(std::move(clock)),
      census_(expected_nodes),
      shares_(
          max_keys, [this] { return clock_.now(); }, incidents_) {}

Decision Fallback::apply(const rules::Rulebook& book, const Demand& demand, std::span<const KeyId> keys,
                         Progress progress) {
  if (demand.action >= Action::release) return use_ticket_here(demand).value_or(unavailable());
  const bool takes = demand.action == Action::take;
  if (demand.needs_redis || (takes && std::ranges::any_of(demand.claims, denies))) return unavailable();

  // Redis gets that refund by another way, so it must not also lessen what the share has to settle.
  if (progress == Progress::in_outbox && demand.action == Action::refund) return {.degraded = true};

  std::unique_lock lock{mutex_};
  const bool has_room = has_room_for(demand, keys);
  Decision decision = unavailable();
  if (takes || has_room || progress != Progress::unsent) {
    PerClaim<Part> parts;
    decision = apply_to_shares(demand, keys, parts);
    for (const Part& part : parts) {
      const Claim& whole = demand.claims[part.index];
      const KeyId& key = keys[part.index];
      if (decision.allowed && progress != Progress::in_outbox && is_recorded(whole) && (!takes || has_room))
        balances_.add({book, demand.action, whole, key, part.nodes}, part.used_before);
    }
    balances_size_ = balances_.size();
    if (!takes) owes_charges_ = true;
  }
  lock.unlock();

  if (!has_room) note_no_room();
  // Only a share that is enforced says anything of what is left.
  if (decision.allowed && !takes && !std::ranges::all_of(demand.claims, is_local)) decision = {};
  decision.degraded = true;
  return decision;
}

Decision Fallback::apply_to_shares(const Demand& demand, std::span<const KeyId> keys, PerClaim<Part>& parts) {
  shares_.trim();
  PerClaim<Claim> claims;
  for (std::size_t i = 0; i < demand.claims.size(); ++i) {
    const Claim& whole = demand.claims[i];
    if (demand.action == Action::take && !is_local(whole) && whole.can_fit()) continue;
    Part& part = parts.emplace_back(Part{i, census_.nodes_using(whole.limit->name)});
    if (denies(whole)) continue;
    const Claim& share = claims.emplace_back(shares_.part_of(whole, part.nodes));
    start_share(whole, keys[i], share);
    if (is_rate(whole)) part.used_before = shares_.use_of(share).units;
    if (whole.limit->slots() != nullptr) has_given_slots_ = true;
  }
  if (claims.empty()) return {};
  return shares_.counters().apply({demand.action, {claims.data(), claims.size()}, demand.ticket});
}

bool Fallback::has_room_for(const Demand& demand, std::span<const KeyId> keys) const {
  for (std::size_t i = 0; i < keys.size() && balances_.size() >= max_keys_; ++i) {
    if (is_recorded(demand.claims[i]) && !balances_.has(demand.claims[i].key, tag_of(keys[i]))) return false;
  }
  return true;
}

bool Fallback::can_keep_more(bool on_any_key) const {
  const bool can = outbox_.size() < max_deliveries && (!on_any_key || balances_size_ < max_keys_);
  if (!can) note_no_room();
  return can;
}

void Fallback::note_no_room() const {
  incidents_->note(Incident::outage_records_full, [] {
    return "this node can keep no more for Redis, so charges and refunds on further keys are refused, and "
           "what is admitted on them will not be added there; raise --max-keys";
  });
}

/// What Redis last held says nothing of the use that it has yet to be told of.
void Fallback::start_share(const Claim& claim, const KeyId& key, const Claim& part) {
  if (is_rate(claim) && balances_.has(claim.key, tag_of(key))) return;
  if (std::optional<LastKnown::State> known = last_known_.find(claim.key))
    shares_.start_from(std::move(*known), claim, part,
                       balances_.size() < max_keys_ && outbox_.for_key(claim.key).empty());
}

std::optional<Decision> Fallback::use_ticket(const Demand& demand) {
  if (!has_given_slots_.load(std::memory_order_relaxed)) return std::nullopt;
  const std::scoped_lock lock{mutex_};
  // A slot that is on its way to Redis must be released there.
  if (!outbox_.for_key(demand.claims.front().key).empty()) return std::nullopt;
  return use_ticket_here(demand);
}

std::optional<Decision> Fallback::use_ticket_here(const Demand& demand) {
  Decision answer = shares_.counters().apply(demand);
  return answer.allowed ? std::optional{std::move(answer)} : std::nullopt;
}

void Fallback::release_in_lieu(Demand release, bool is_in_redis) {
  const Claim& claim = release.claims.front();
  if (is_in_redis) {
    last_known_.release_slots(claim.key, 1, false);
    return;
  }
  std::optional<TicketId> oldest;
  shares_.counters().with_counter(claim, [&](const Counter& counter, Instant now) {
    oldest = std::get<algorithms::Holders*>(counter.state)->first_to_lapse(now);
  });
  release.ticket = oldest.value_or(0);
  if (oldest) use_ticket_here(release);
}

void Fallback::tidy() {
  shares_.counters().sweep_next_shard();
  const std::scoped_lock lock{mutex_};
  balances_.sweep();
  balances_size_ = balances_.size();
  if (!has_unsettled()) owes_charges_ = false;
}

}  // namespace penstock::store
