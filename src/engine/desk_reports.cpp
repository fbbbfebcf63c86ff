// The desk's reports and renewals: settling a ticket's holds, counting its result, and granting a retry.
#include <algorithm>
#include <mutex>
#include <utility>

#include "engine/chance.hpp"
#include "engine/desk.hpp"
#include "store/outage/fallback.hpp"
#include "store/step.hpp"

namespace penstock::engine {
namespace {

using algorithms::Micros;
using std::chrono::milliseconds;
using store::Action;

const rules::Breaker* breaker_of(const Stub& stub, const rules::Rulebook& book) {
  return stub.passage ? book.breaker(stub.passage->breaker) : nullptr;
}

/// Whether a repeat of the report could open a breaker, earn a retry or teach a limit. A plain success can do
/// none of those, and is spared the cost of finding out.
bool must_count_once(const Stub& stub, const Report& report, bool failed) {
  if (!stub.travelled) return false;
  return stub.lesson || (failed && report.outcome != Outcome::ignore && (stub.passage || stub.retries_of));
}

}  // namespace

/// What the store said of all of a ticket's holds.
struct Desk::Settlement {
  std::size_t missing = 0;
  bool unanswered = false;
  algorithms::Counts ended_probes{};

  void add(const Hold& hold, const Decision& answer) {
    if (hold.shadow) return;
    unanswered |= answer.reason == Reason::unavailable;
    if (!answer.allowed) ++missing;
    if (hold.probe && answer.reason != Reason::unavailable) ended_probes = store::ended_probes(answer);
  }

  [[nodiscard]] TicketStatus status(const Stub& stub, const FleetClock& clock, Instant now) const {
    if (unanswered) return TicketStatus::unavailable;
    if (missing == 0 || stub.degraded) return TicketStatus::ok;
    const auto may_have_lapsed = [&](const Hold& hold) {
      return clock.age_of(stub.turn.value_or(now), now) >= hold.lease;
    };
    // One that has never been text cannot have been reported before, so Redis must have lost it.
    return !stub.travelled || std::ranges::any_of(stub.holds, may_have_lapsed) ? TicketStatus::lapsed
                                                                               : TicketStatus::repeated;
  }
};

bool Desk::count_plain_success(const Stub& stub, const Report& report) {
  if (report.outcome != Outcome::success || !stub.holds.empty() || stub.retries_of || stub.lesson)
    return false;
  const rules::Breaker* breaker = breaker_of(stub, engine_.rules());
  if (breaker == nullptr || breaker->rule.slow_call) return false;
  engine_.breakers().count(*breaker, *stub.passage, false, engine_.clock().roughly_now());
  return true;
}

void Desk::report(const Stub& stub, const Report& report, const ReceiptCallback& done) {
  if (stub.travelled && !engine_.seen_reports().probably_first(stub.id)) {
    done({.status = TicketStatus::repeated});
    return;
  }
  if (count_plain_success(stub, report)) {
    done({});
    return;
  }
  const Instant now = engine_.clock().now();
  const rules::Breaker* breaker = breaker_of(stub, engine_.rules());
  const bool slow = breaker != nullptr && breaker->rule.slow_call &&
                    report.latency.value_or(engine_.clock().age_of(stub.turn.value_or(now), now)) >
                        *breaker->rule.slow_call;
  const bool failed = report.outcome != Outcome::success || slow;
  if (stub.holds.empty()) {
    conclude_once(stub, report, failed, {}, now, done);
    return;
  }

  Action on_probe = failed ? Action::fail_probe : Action::pass_probe;
  if (report.outcome == Outcome::ignore) on_probe = Action::release;
  settle(stub, Action::release, on_probe, [this, stub, report, failed, done](const Settlement& settlement) {
    conclude_once(stub, report, failed, settlement, engine_.clock().now(), done);
  });
}

void Desk::renew(const Stub& stub, StatusCallback done) {
  settle(stub, Action::renew, Action::renew,
         [this, stub, done = std::move(done)](const Settlement& settlement) {
           done(settlement.status(stub, engine_.clock(), engine_.clock().now()));
         });
}

/// The holds are independent, so each goes in a plan of its own, and a Cluster need not keep them together.
void Desk::settle(const Stub& stub, Action on_slots, Action on_probe, SettlementCallback done) {
  struct Gathering {
    std::mutex mutex;
    std::size_t outstanding = 0;
    Settlement settlement;
    SettlementCallback done;
  };
  if (stub.holds.empty()) {
    done({});
    return;
  }
  const auto gathering = std::make_shared<Gathering>();
  gathering->outstanding = stub.holds.size();
  gathering->done = std::move(done);

  for (const Hold& hold : stub.holds) {
    const Chore chore{hold.probe ? on_probe : on_slots, stub.id, hold};
    const bool in_a_share = stub.degraded && !hold.shadow && chore.action == Action::release && !hold.probe &&
                            engine_.clock().now() < stub.turn.value_or(Instant{}) + hold.lease;
    const bool in_redis = !stub.degraded && chore.action == Action::release;
    submit(chore.plan(engine_.rules()), [this, gathering, chore, doubled = stub.doubled, in_a_share,
                                         in_redis](const Decision& answer) {
      const bool unanswered = answer.reason == Reason::unavailable;
      if (((in_a_share && !answer.allowed) || (in_redis && unanswered)) && engine_.fallback() != nullptr) {
        engine_.fallback()->release_in_lieu(chore.plan(engine_.rules()).demand(), in_redis);
      }
      if ((unanswered || doubled) && chore.action != Action::renew) engine_.upkeep().owe(chore);
      std::unique_lock lock{gathering->mutex};
      Settlement& settlement = gathering->settlement;
      settlement.add(chore.hold, answer);

      if (--gathering->outstanding > 0) return;
      lock.unlock();
      gathering->done(settlement);
    });
  }
}

/// Holds cannot show every repeat: a ticket may have none, and one that has lapsed is missing each time.
void Desk::conclude_once(const Stub& stub, const Report& report, bool failed, const Settlement& settlement,
                         Instant now, const ReceiptCallback& done) {
  const bool guarded = must_count_once(stub, report, failed) &&
                       settlement.status(stub, engine_.clock(), now) != TicketStatus::repeated;
  if (guarded && !engine_.seen_reports().first(stub.id, now)) {
    done({.status = TicketStatus::repeated});
    return;
  }
  if (!guarded || engine_.fallback() == nullptr || settlement.unanswered) {
    conclude(stub, report, failed, settlement, now, done);
    return;
  }
  // Without an answer from Redis the report counts, as failures must still open this node's breaker.
  submit(SeenReports::claim(stub.id, engine_.rules()),
         [this, stub, report, failed, settlement, now, done](const Decision& claim) {
           if (claim.reason == Reason::busy) {
             done({.status = TicketStatus::repeated});
           } else {
             conclude(stub, report, failed, settlement, now, done);
           }
         });
}

/// A result that comes after its ticket has lapsed still counts: calls that hang are what a breaker is for.
void Desk::conclude(const Stub& stub, const Report& report, bool failed, const Settlement& settlement,
                    Instant now, const ReceiptCallback& done) {
  const Receipt no_retry{.status = settlement.status(stub, engine_.clock(), now)};
  if (stub.lesson && no_retry.status != TicketStatus::repeated)
    engine_.adapters().note_report(stub, report, now);
  if (no_retry.status == TicketStatus::repeated || report.outcome == Outcome::ignore) {
    done(no_retry);
    return;
  }

  const bool throttled = report.outcome == Outcome::throttled;
  const Micros pause_asked =
      throttled ? std::clamp<milliseconds>(report.retry_after.value_or(milliseconds{0}), milliseconds{0},
                                           std::chrono::floor<milliseconds>(algorithms::max_open_time))
                : milliseconds{0};
  const rules::Rulebook& book = engine_.rules();
  Micros open_for{0};
  if (const rules::Breaker* breaker = breaker_of(stub, book)) {
    Breakers& breakers = engine_.breakers();
    if (throttled) {
      open_for = breakers.throttle(*breaker, *stub.passage,
                                   report.retry_after ? std::optional{pause_asked} : std::nullopt, now);
    } else if (stub.passage->probe) {
      if (no_retry.status == TicketStatus::lapsed) breakers.note_lapsed_probe(*breaker, *stub.passage);
      open_for = breakers.hear_of_probes(*breaker, *stub.passage, settlement.ended_probes,
                                         failed && settlement.missing == 0);
    } else {
      open_for = breakers.count(*breaker, *stub.passage, failed, now);
    }
  }

  const rules::Policy* policy = stub.retries_of ? book.find(stub.retries_of->id) : nullptr;
  if (policy == nullptr || !policy->retry) {
    done(no_retry);
    return;
  }
  const algorithms::Retry& retry = policy->retry->settings;
  if (stub.attempt == 1) engine_.retries().add_first_attempt(policy->name, now);
  Micros pause = retry.pause(stub.attempt, Chance::draw());
  if (throttled) pause = std::max({pause, pause_asked, open_for});
  // A retry that the breaker would refuse is no reason to keep the caller from its fallback.
  if (report.outcome == Outcome::success || stub.attempt >= retry.attempts || open_for > pause) {
    done(no_retry);
  } else {
    grant_retry(*policy, {no_retry.status, true, std::chrono::ceil<milliseconds>(pause)}, now, done);
  }
}

void Desk::grant_retry(const rules::Policy& policy, Receipt granted, Instant now,
                       const ReceiptCallback& done) {
  if (engine_.retries().spend(policy.name, policy.retry->settings.budget, now)) {
    done(granted);
    return;
  }
  store::Plan plan;
  plan.reset(*policy.book, Action::take);
  plan.add_claim(policy.retry->floor, 1, 1);
  submit(plan, [this, name = policy.name, granted, done](const Decision& floor) {
    if (floor.allowed) engine_.retries().add_retry(name, engine_.clock().now());
    done(floor.allowed ? granted : Receipt{.status = granted.status});
  });
}

void Desk::submit(const store::Plan& plan, DecisionCallback done) {
  if (const std::optional<Decision> decision = engine_.decide_at_once(plan)) {
    done(*decision);
  } else {
    courier_->send(plan, std::move(done));
  }
}

}  // namespace penstock::engine
