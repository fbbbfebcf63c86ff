#include "store/redis/redis_lane.hpp"

#include <algorithm>
#include <utility>

namespace penstock::store {
namespace {

using Fate = Batcher::Fate;
using Mishap = Batcher::Mishap;
using Readiness = Batcher::Readiness;

/// Leaves most of the lane's allowance to requests.
constexpr std::size_t max_deliveries_under_way = 4;

}  // namespace

std::optional<Decision> RedisLane::submit(const Plan& plan, DecisionCallback& done) {
  if (waiting_ >= max_waiting) return store_.refuse_as_overload("65,536 are waiting for Redis on one thread");
  PerClaim<KeyId> keys;
  if (batcher_.client().is_cluster()) {
    for (std::size_t i = 0; i < plan.claims().size(); ++i) keys.push_back(plan.key_id(i));
  }
  const Task task{
      .book = &plan.book(), .demand = plan.demand(), .keys = {keys.data(), keys.size()}, .plan = &plan};
  if (store_.fallback()->has_unsettled() && !settle_ahead_of(task)) return store_.without_redis(task);
  std::optional<Decision> decision = start(task, done);
  if (decision) return decision;
  ++waiting_;
  if (Stock::deals_with(plan.demand())) restock(plan);
  return std::nullopt;
}

bool RedisLane::settle_ahead_of(const Task& task) {
  Fallback& fallback = *store_.fallback();
  for (std::size_t i = 0; i < task.demand.claims.size(); ++i) {
    const Fingerprint& key = task.demand.claims[i].key;
    const Tag tag = tag_of(task.key(i));
    const Readiness readiness = batcher_.readiness(tag);
    if (readiness == Readiness::failing && fallback.is_unsettled(key, tag)) return false;
    if (readiness != Readiness::ready) continue;
    for (const auto& delivery : fallback.deliveries_for(key, tag)) batcher_.deliver(*delivery);
  }
  return true;
}

void RedisLane::settle() {
  settles_all_ = true;
  Fallback& fallback = *store_.fallback();
  for (std::size_t left = tag_count;
       left > 0 && fallback.has_unsettled() && batcher_.deliveries_under_way() < max_deliveries_under_way;
       --left) {
    const auto tag = static_cast<Tag>(tags_settled_++ % tag_count);
    if (batcher_.readiness(tag) != Readiness::ready) continue;
    for (const auto& delivery : fallback.next_deliveries(tag)) batcher_.deliver(*delivery);
  }
}

void RedisLane::on_delivered() {
  if (settles_all_) settle();
}

void RedisLane::restock(const Plan& plan) {
  const std::optional<Stock::Order> order =
      store_.stock().order(plan.claims().front(), store_.spent_keys().now());
  if (!order) return;
  const KeyId key = plan.key_id(0);
  Recipient recipient{[&stock = store_.stock(), order = *order, serial = order->claim.limit->serial](
                          const Decision& answer) { stock.receive(order, serial, answer); }};
  if (batcher_.add({&plan.book(), {Action::take, {&order->claim, 1}}, {&key, 1}}, recipient)) ++waiting_;
}

std::optional<Decision> RedisLane::start(const Task& task, DecisionCallback& done) {
  const bool has_legs = needs_relay(task);
  // Once one leg has run the others must follow, so there must be room to keep them.
  if (task.must_arrive() && !store_.fallback()->can_keep_more(has_legs)) return unavailable();
  if (!has_legs) {
    Recipient recipient{std::move(done)};
    if (batcher_.add(task, recipient)) return std::nullopt;
    done = std::move(recipient.done);
    return store_.without_redis(task);
  }
  if (spare_relays_.empty()) spare_relays_.push_back(&relays_.emplace_back(store_));
  Relay& relay = *spare_relays_.back();
  relay.begin(task);
  std::optional<Decision> decision = advance(relay);
  if (!decision) {
    relay.done = std::move(done);
    spare_relays_.pop_back();
  }
  return decision;
}

bool RedisLane::needs_relay(const Task& task) {
  if (!batcher_.client().is_cluster()) return false;
  const Tag tag = tag_of(task.keys.front());
  if (batcher_.is_moving(tag)) return task.keys.size() > 1;
  return std::ranges::any_of(task.keys, [&](const KeyId& key) { return tag_of(key) != tag; });
}

std::optional<Decision> RedisLane::advance(Relay& relay) {
  while (const std::optional<Tag> tag = relay.next_tag()) {
    Recipient recipient{.relay = &relay};
    const Task leg = relay.next_leg(batcher_.is_moving(*tag));
    if (batcher_.add(leg, recipient)) return std::nullopt;
    pass_leg(relay, leg, Mishap::away, Fate::not_run);
  }
  Decision decision = relay.conclude();
  if (!decision.allowed) give_back(relay.taken(), relay.marks(), true);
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

void RedisLane::on_decided(Batch& batch, Steady::duration travel) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Recipient& recipient = batch.recipient(i);
    if (recipient.done) {
      answer(recipient.done, batch.decision(i));
    } else if (recipient.relay != nullptr) {
      // Each leg takes a round trip, however idle Redis is, and that is no overload.
      recipient.relay->allow(travel);
      recipient.relay->hear(batch.decision(i), batch.marks(i));
      resume(*recipient.relay);
    } else if (batch.task(i).demand.action == Action::take && batch.decision(i).allowed) {
      // Its caller has been answered without it. After a degraded answer the call may be running, and the
      // engine releases its slots.
      give_back(batch.task(i), batch.marks(i), !recipient.was_degraded);
    }
  }
}

void RedisLane::on_mishap(const Task& task, Recipient& recipient, Mishap mishap, Fate fate) {
  // What frees a limit is worth sending late, if it has not run.
  const bool frees = task.mark || (task.demand.action == Action::release && mishap != Mishap::away);
  if (frees && fate == Fate::not_run && (mishap == Mishap::overload || !recipient)) {
    if (mishap == Mishap::away) {
      store_.fallback()->keep_write(task.write(0));
    } else {
      run_errand(task);
    }
  }

  if (recipient.relay != nullptr) {
    if (mishap != Mishap::moving) pass_leg(*recipient.relay, task, mishap, fate);
    resume(*recipient.relay);
  } else if (recipient.done) {
    const std::optional<Decision> decision =
        mishap == Mishap::moving ? start(task, recipient.done) : answer_after(task, mishap, fate, false);
    if (decision) answer(recipient.done, *decision);
  }
}

void RedisLane::pass_leg(Relay& relay, const Task& leg, Mishap mishap, Fate fate) {
  if (mishap == Mishap::away && leg.demand.action == Action::take) {
    relay.hear_away();
  } else {
    relay.hear_instead(answer_after(leg, mishap, fate, relay.has_begun()));
  }
}

Decision RedisLane::answer_after(const Task& task, Mishap mishap, Fate fate, bool has_begun) {
  if (task.must_arrive()) {
    if (fate == Fate::in_outbox) return store_.without_redis(task, Fallback::Progress::in_outbox);
    // It went without an id, as its slot is moving, so it can neither be sent again nor be taken as done.
    if (fate == Fate::unknown) return unavailable();
    if (has_begun) return store_.without_redis(task, Fallback::Progress::begun);
  }
  if (mishap == Mishap::away) return store_.without_redis(task);
  return store_.refuse_as_overload(fate == Fate::not_run
                                       ? "Redis has too large a backlog to send them in time"
                                       : "Redis's replies are overdue");
}

void RedisLane::give_back(const Task& taken, std::span<const Instant> marks, bool with_slots) {
  for (std::size_t i = 0; i < marks.size(); ++i) {
    const Claim& claim = taken.demand.claims[i];
    if (claim.units == 0 || claim.limit->is_guard() || (claim.limit->slots() != nullptr && !with_slots))
      continue;
    Task task{taken.book, {Action::release, {&claim, 1}, taken.demand.ticket}, taken.keys.subspan(i, 1)};
    if (claim.limit->slots() == nullptr) {
      task.demand.action = Action::refund;
      task.mark = marks[i];
      store_.spent_keys().forget(claim.key);
    }
    run_errand(task);
  }
}

/// A release that cannot be sent is dropped, since the engine repeats those that matter.
void RedisLane::run_errand(Task task) {
  task.since = Steady::time_point::max();
  task.urgent = true;
  Recipient nobody;
  const bool is_sent = batcher_.size() < 2 * max_waiting && batcher_.add(task, nobody);
  if (!is_sent && task.mark) store_.fallback()->keep_write(task.write(0));
}

}  // namespace penstock::store
