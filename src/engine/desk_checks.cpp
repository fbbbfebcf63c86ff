// The desk's checks: asking the breaker and the store, and issuing a ticket.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/chance.hpp"
#include "engine/desk.hpp"
#include "engine/ticket.hpp"
#include "text/quote.hpp"

namespace penstock::engine {
namespace {

using algorithms::Micros;
using std::chrono::milliseconds;
using store::Action;

/// An order can be lifted at any time, and whoever waits for it should notice.
constexpr milliseconds retry_when_tripped{1000};

/// Whether the limits refuse it for good, which matters more to the caller than that a breaker is open.
bool hopeless(const store::Plan& plan) { return !std::ranges::all_of(plan.claims(), &store::Claim::can_fit); }

void attach_fallback(Decision& decision, const std::shared_ptr<const std::string>& fallback) {
  if (!fallback) return;
  decision.fallback = *fallback;
  decision.fallback_owner.text = fallback;
}

void add_holds(const store::Plan& plan, bool shadow, Stub& stub) {
  for (const store::Claim& claim : plan.claims()) {
    if (const algorithms::Slots* slots = claim.limit->slots())
      stub.holds.push_back({claim.slot_key, slots->lease, slots->are_probes, shadow});
  }
}

[[gnu::noinline]] void note_unwatched_call(Engine& engine, const rules::Breaker& breaker) {
  engine.incidents().note(store::Incident::circuits_full, [&] {
    return fmt::format(
        "breaker {} has about {} keys that are open or failing, so calls for others pass unwatched",
        quote(breaker.name.text), Breakers::max_circuits);
  });
}

}  // namespace

Decision Desk::refuse_banned(const Job& job) {
  const rules::Limit& limit = *job.banned_by;
  return {.allowed = false,
          .reason = Reason::banned,
          .by = limit.name.text,
          .rate = limit.unlimited() ? Rate{0, std::chrono::seconds{1}} : limit.rule.rate,
          .limit = limit.unlimited() ? 0 : limit.size(),
          .reset_after = job.ban_left.value_or(milliseconds{0}),
          .retry_after = job.ban_left};
}

std::optional<Decision> Desk::check_and_count(Job& job, DecisionCallback& done) {
  const bool counts = job.plan.action() == Action::take && !job.looks;
  const Meter::Start start = counts ? meter_->start() : Meter::Start{};
  if (job.plan.action() == Action::charge) meter_->count_use(job.plan);
  std::optional<Decision> decision = check_at_once(job);
  if (decision && counts) meter_->count(job, start, *decision);
  if (decision) return decision;
  if (!counts) return check_later(job, done);

  Meter::Slip& slip = meter_->keep(job, start);
  slip.done = std::move(done);
  DecisionCallback finish = [this, &slip](const Decision& later) { meter_->redeem(slip, later)(later); };
  decision = check_later(job, finish);
  if (decision) done = meter_->redeem(slip, *decision);
  return decision;
}

/// Empty if the call goes ahead with no circuit: it is forced to, or there is no room for one.
std::optional<Circuit::Admission> Desk::ask_breaker(const Job& job, bool& forced) {
  const rules::Breaker& breaker = *job.policy->breaker;
  if (const auto order = engine_.orders().any() ? engine_.orders().on(breaker, job.circuit) : std::nullopt) {
    forced = true;
    if (order->kind == Order::Kind::force_close) return std::nullopt;
    return Circuit::Admission{
        .retry_after = std::min(order->time_left.value_or(retry_when_tripped), retry_when_tripped)};
  }
  return engine_.breakers().admit(breaker, job.circuit, job.circuit_values.bytes(), job.looks);
}

std::optional<Decision> Desk::admit(Job& job) {
  const rules::Breaker* breaker = job.policy->breaker;
  if (breaker == nullptr || hopeless(job.plan)) return decide_with_ticket(job, std::nullopt, false);
  bool forced = false;
  const std::optional<Circuit::Admission> admission = ask_breaker(job, forced);
  if (admission && admission->retry_after > Micros{0}) {
    const auto wait = std::chrono::ceil<milliseconds>(admission->retry_after);
    Decision refusal{.allowed = false,
                     .reason = Reason::open,
                     .by = breaker->name.text,
                     .reset_after = wait,
                     .retry_after = wait};
    attach_fallback(refusal, breaker->fallback);
    return refusal;
  }
  const bool unwatched = !admission && !forced;
  if (unwatched && !job.looks) note_unwatched_call(engine_, *breaker);
  return decide_with_ticket(job, admission, unwatched);
}

std::optional<Decision> Desk::decide_with_ticket(Job& job, const std::optional<Circuit::Admission>& admission,
                                                 bool unwatched) {
  store::Plan& plan = job.plan;
  const rules::Breaker* breaker = job.policy->breaker;
  auto ticket = std::make_shared<LiveTicket>(*this);
  Stub& stub = ticket->stub;
  plan.set_ticket(stub.id = Chance::draw());
  stub.attempt = job.attempt;
  stub.degraded = unwatched;
  ticket->looks = job.looks;
  if (job.policy->retry) stub.retries_of = job.policy->name;
  if (admission) {
    stub.passage = {breaker->name, job.circuit, admission->epoch, admission->probe};
    // Only a probe can be refused by the store as open.
    if (admission->probe) ticket->fallback = breaker->fallback;
    ticket->timed = breaker->rule.slow_call.has_value();
  }
  if (admission && admission->probe) {
    plan.add_slot(breaker->probes, probe_key(job.circuit, admission->epoch),
                  job.looks ? Micros{0} : breaker->probes.slots()->lease);
  }
  if (!job.looks) add_holds(plan, false, stub);
  for (Shadow& shadow : job.shadows) {
    shadow.plan.set_ticket(stub.id);
    add_holds(shadow.plan, true, stub);
  }
  if (job.policy->learns && !job.looks) stub.lesson = engine_.adapters().begin(job);

  std::optional<Decision> decision =
      plan.claims().empty() ? std::optional<Decision>{std::in_place} : engine_.decide_at_once(plan);
  if (decision) {
    issue(std::move(ticket), *decision);
  } else {
    job.ticket = std::move(ticket);
  }
  return decision;
}

std::optional<Decision> Desk::check_later(Job& job, DecisionCallback& done) {
  if (!job.shadows.empty()) return check_later_with_shadows(job, done);
  if (!job.reports) return courier_->submit(job.plan, done);

  // The courier may answer on its own thread before it has returned, so `done` is handed over beforehand.
  struct Pending {
    std::shared_ptr<LiveTicket> ticket;
    DecisionCallback done;
  };
  const auto pending = std::make_shared<Pending>(Pending{std::move(job.ticket), std::move(done)});
  DecisionCallback finish = [this, pending](Decision decision) {
    Stub& stub = pending->ticket->stub;
    stub.doubled = decision.degraded;
    for (const Hold& hold : stub.holds) {
      if (stub.doubled && !decision.allowed) engine_.upkeep().owe({Action::release, stub.id, hold});
    }
    issue(std::move(pending->ticket), decision);
    pending->done(decision);
  };
  std::optional<Decision> decision = courier_->submit(job.plan, finish);
  if (decision) {
    done = std::move(pending->done);
    issue(std::move(pending->ticket), *decision);
  }
  return decision;
}

[[gnu::always_inline]] inline void Desk::issue(std::shared_ptr<LiveTicket> ticket, Decision& decision) {
  Stub& stub = ticket->stub;
  decision.degraded = stub.degraded = stub.degraded || decision.degraded;
  if (decision.reason == Reason::open) {
    decision.limit = 0;
    attach_fallback(decision, ticket->fallback);
  }
  if (stub.lesson) engine_.adapters().note_decision(stub, decision);
  if (!decision.allowed || ticket->looks) return;
  if (ticket->timed || stub.lesson || !stub.holds.empty()) stub.turn = engine_.clock().now() + decision.wait;
  ticket->arm();
  decision.ticket = Ticket{std::move(ticket)};
}

}  // namespace penstock::engine
