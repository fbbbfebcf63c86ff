#include "store/redis/redis_lane.hpp"

#include <algorithm>
#include <utility>

namespace penstock::store {

using Setback = Batcher::Setback;

std::optional<Decision> RedisLane::submit(const Plan& plan, DecisionCallback& done) {
  if (waiting_ >= max_waiting) return overloaded();
  PerClaim<KeyId> keys;
  if (batcher_.client().is_cluster()) {
    for (std::size_t i = 0; i < plan.claims().size(); ++i) keys.push_back(plan.key_id(i));
  }
  std::optional<Decision> decision = start(
      {.book = &plan.book(), .demand = plan.demand(), .keys = {keys.data(), keys.size()}, .plan = &plan},
      done);
  if (!decision) ++waiting_;
  return decision;
}

std::optional<Decision> RedisLane::start(const Job& job, DecisionCallback& done) {
  if (!needs_relay(job)) {
    Recipient recipient{std::move(done)};
    if (batcher_.add(job, recipient)) return std::nullopt;
    done = std::move(recipient.done);
    return store_.without_redis(job.demand);
  }
  if (spare_relays_.empty()) spare_relays_.push_back(&relays_.emplace_back(store_));
  Relay& relay = *spare_relays_.back();
  relay.begin(job);
  std::optional<Decision> decision = advance(relay);
  if (!decision) {
    relay.done = std::move(done);
    spare_relays_.pop_back();
  }
  return decision;
}

bool RedisLane::needs_relay(const Job& job) {
  if (!batcher_.client().is_cluster()) return false;
  const Tag tag = tag_of(job.keys.front());
  if (batcher_.is_moving(tag)) return job.keys.size() > 1;
  return std::ranges::any_of(job.keys, [&](const KeyId& key) { return tag_of(key) != tag; });
}

std::optional<Decision> RedisLane::advance(Relay& relay) {
  while (const std::optional<Tag> tag = relay.next_tag()) {
    Recipient recipient{.relay = &relay};
    if (batcher_.add(relay.next_leg(batcher_.is_moving(*tag)), recipient)) return std::nullopt;
    relay.hear_away();
  }
  const Decision decision = relay.conclude();
  if (!decision.allowed) give_back(relay.taken(), relay.marks());
  return decision;
}

void RedisLane::resume(Relay& relay) {
  const std::optional<Decision> decision = advance(relay);
  if (!decision) return;
  spare_relays_.push_back(&relay);
  answer(std::exchange(relay.done, nullptr), *decision);
}

void RedisLane::answer(const DecisionCallback& done, const Decision& decision) {
  --waiting_;
  done(decision);
}

void RedisLane::on_decided(Batch& batch) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Recipient& recipient = batch.recipient(i);
    if (recipient.done) {
      answer(recipient.done, batch.decision(i));
    } else if (recipient.relay != nullptr) {
      recipient.relay->hear(batch.decision(i), batch.marks(i));
      resume(*recipient.relay);
    } else if (batch.job(i).demand.action == Action::take && batch.decision(i).allowed) {
      // Its caller was refused while it was overdue.
      give_back(batch.job(i), batch.marks(i));
    }
  }
}

void RedisLane::on_setback(const Job& job, Recipient& recipient, Setback setback) {
  // What frees a limit is worth sending late, if it has not run.
  const bool has_not_run = setback == Setback::overload || setback == Setback::moving;
  const bool frees = job.mark || job.demand.action == Action::release;
  if (frees && has_not_run && (setback == Setback::overload || !recipient)) run_errand(job);

  if (recipient.relay != nullptr) {
    if (setback == Setback::away) recipient.relay->hear_away();
    if (setback == Setback::overload || setback == Setback::overdue) recipient.relay->hear_overload();
    resume(*recipient.relay);
  } else if (recipient.done) {
    std::optional<Decision> decision = overloaded();
    if (setback == Setback::away) decision = store_.without_redis(job.demand);
    if (setback == Setback::moving) decision = start(job, recipient.done);
    if (decision) answer(recipient.done, *decision);
  }
}

void RedisLane::give_back(const Job& taken, std::span<const Instant> marks) {
  for (std::size_t i = 0; i < marks.size(); ++i) {
    const Claim& claim = taken.demand.claims[i];
    if (claim.units == 0) continue;
    Job job{taken.book, {Action::release, {&claim, 1}, taken.demand.ticket}, taken.keys.subspan(i, 1)};
    if (claim.limit->slots() == nullptr) {
      job.demand.action = Action::refund;
      job.mark = marks[i];
      store_.spent_keys().forget(claim.key);
    }
    run_errand(job);
  }
}

/// One that cannot be sent is dropped, which errs towards refusing until the units refill or the slot lapses.
void RedisLane::run_errand(Job job) {
  job.since = Steady::time_point::max();
  job.urgent = true;
  Recipient nobody;
  if (batcher_.size() < 2 * max_waiting) static_cast<void>(batcher_.add(job, nobody));
}

}  // namespace penstock::store
