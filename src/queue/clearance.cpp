#include "queue/clearance.hpp"

#include <algorithm>
#include <utility>

#include "engine/ticket.hpp"
#include "queue/fit.hpp"
#include "queue/lines.hpp"
#include "store/step.hpp"

namespace penstock::queue {
namespace {

using namespace std::chrono_literals;
using Kind = News::Kind;

/// The budget's floor gives one retry in this time.
constexpr Micros budget_pause = 100ms;
constexpr std::chrono::milliseconds close_turns = 15ms;
/// With turns booked this far ahead, more jobs would only hold leases, and miss the opening of a breaker.
constexpr std::chrono::milliseconds far_turn = 50ms;
constexpr std::chrono::milliseconds pause_when_unsure = 250ms;
/// How often a job that is too costly for now looks at its limits' sizes.
constexpr std::chrono::milliseconds pause_when_oversized = 1s;
/// Stands for a counter that all such jobs' lines share, so that they do not all wake at once.
constexpr std::uint64_t oversized_lines = 1;

std::int64_t weight_of(const engine::Job& check) {
  std::int64_t weight = 0;
  for (const store::Claim& claim : check.plan.claims()) weight += claim.limit->is_guard() ? 0 : claim.need;
  return weight;
}

}  // namespace

void Clearance::begin(const std::vector<std::shared_ptr<Flight>>& flights, bool on_a_cluster) {
  on_a_cluster_ = on_a_cluster;
  entries_.resize(flights.size());
  asked_ = judged_ = retries_ = over_budget_ = 0;
  halted_ = false;
  outstanding_ = 1;
  for (std::size_t i = 0; i < flights.size(); ++i) {
    Flight& flight = *flights[i];
    entries_[i].flight = flights[i];
    prepare(entries_[i]);
    if (!flight.item.needs_budget) continue;
    ++retries_;
    ++outstanding_;
    desk_.grant_retry(*flight.rule->retrying, {.retry = true}, engine_.clock().now(),
                      [this, &flight](const Receipt& receipt) {
                        flight.item.needs_budget = !receipt.retry;
                        arrive();
                      });
  }
  arrive();
}

/// A reload may have changed which counters the job answers to.
News Clearance::put_back(const Entry& entry) {
  News news = entry.flight->news(Kind::put_back);
  news.answer = text_of(entry.line);
  return news;
}

/// As the last attempt, so that the desk grants no retry: the budget is asked only when one falls due.
void Clearance::prepare(Entry& entry) {
  const Flight& flight = *entry.flight;
  const engine::Request request{store::Action::take, flight.item.job.attributes, flight.item.job.cost,
                                pace_.takes_turns,   algorithms::max_attempts,   true};
  entry.fault = flight.item.readable
                    ? make_job(engine_, *flight.rule->policy, request, entry.check).value_or("")
                    : "Redis has lost its body";
  if (!entry.fault.empty()) return;
  // A job can wait for Redis, so it does not go on a node's own share of a limit.
  entry.check.plan.require_redis();
  entry.fault = never_fits(engine_, entry.check, flight.item.job.attributes, Stage::accepted).value_or("");
  entry.oversized = std::ranges::any_of(entry.check.plan.claims(), is_oversized);
  entry.line = line_of(entry.check, flight.item.job.attributes);
}

void Clearance::arrive() {
  while (--outstanding_ == 0) {
    const Pace::Time now = Steady::now();
    for (; judged_ < asked_; ++judged_) judge(entries_[judged_], now);
    if (judged_ == entries_.size()) {
      finish(now);
      return;
    }
    outstanding_ = 1;
    ask_some();
  }
}

/// Checks that go together are decided in order, so a job can overtake a refused one only by costing less.
/// Such a job waits to hear.
void Clearance::ask_some() {
  for (std::int64_t heaviest = 0; asked_ < entries_.size();) {
    Entry& entry = entries_[asked_];
    const bool to_ask = entry.fault.empty() && !entry.oversized && !entry.flight->item.needs_budget &&
                        !halted_ && std::ranges::count(refused_lines_, entry.line) == 0;
    if (to_ask && weight_of(entry.check) < std::exchange(heaviest, weight_of(entry.check))) return;
    ++asked_;
    if (to_ask && !ask(entry)) return;
  }
}

bool Clearance::ask(Entry& entry) {
  Flight& flight = *entry.flight;
  entry.asked = true;
  std::optional<Decision> decision = desk_.check_at_once(entry.check);
  if (!decision) {
    if (entry.check.ticket && !entry.check.ticket->stub.holds.empty()) flight.ticket = entry.check.ticket;
    DecisionCallback done = [this, &flight](const Decision& later) {
      flight.decision = later;
      arrive();
    };
    decision = desk_.check_later(entry.check, done);
  }
  if (!decision) {
    ++outstanding_;
    return true;
  }
  flight.decision = std::move(*decision);
  return flight.decision.allowed;
}

void Clearance::judge(Entry& entry, Pace::Time now) {
  Flight& flight = *entry.flight;
  if (flight.decision.degraded) {
    flight.decision = store::unavailable();
    flight.decision.retry_after = pause_when_unsure;
  }

  if (!entry.fault.empty()) {
    News death = flight.news(Kind::dead);
    death.cause = Cause::unfit;
    death.answer = text_of(Answer{.error = entry.fault});
    listener_.on_held_back(std::move(death));
  } else if (flight.item.needs_budget) {
    ++over_budget_;
    listener_.on_held_back(flight.news(Kind::retry));
  } else if (entry.oversized) {
    News news = put_back(entry);
    news.delay = pace_.sleep_for({.retry_after = pause_when_oversized}, oversized_lines, entry.line, now);
    listener_.on_held_back(std::move(news));
  } else if (!entry.asked) {
    listener_.on_held_back(put_back(entry));
  } else if (flight.decision.allowed) {
    admit(entry, now);
  } else {
    refuse(entry, now);
  }
}

void Clearance::admit(Entry& entry, Pace::Time now) {
  const Flight& flight = *entry.flight;
  const std::chrono::milliseconds wait = flight.decision.wait;
  if (wait > far_turn) pace_.takes_turns = false;
  if (now + wait <= flight.start_by) {
    listener_.on_cleared(entry.flight);
  } else {
    listener_.on_held_back(put_back(entry));
  }
}

void Clearance::refuse(Entry& entry, Pace::Time now) {
  const Decision& refusal = entry.flight->decision;
  if (refusal.reason == Reason::limited && refusal.rate.count > 0 &&
      refusal.rate.period / refusal.rate.count <= close_turns) {
    pace_.takes_turns |= refusal.retry_after && *refusal.retry_after <= close_turns;
  }
  News news = put_back(entry);
  if (const std::optional<std::uint64_t> counter = own_refuser(entry.check, refusal, on_a_cluster_)) {
    if (std::ranges::count(refused_lines_, entry.line) == 0) {
      news.delay = pace_.sleep_for(refusal, *counter, entry.line, now);
      refused_lines_.push_back(entry.line);
    }
  } else if (!std::exchange(halted_, true)) {
    pace_.halt(refusal, judged_, now);
  }
  listener_.on_held_back(std::move(news));
}

void Clearance::finish(Pace::Time now) {
  if (!halted_) pace_.jobs.satisfied(entries_.size());
  if (over_budget_ > 0) {
    pace_.retries.refused(retries_ - over_budget_, now + budget_pause);
  } else {
    pace_.retries.satisfied(retries_);
  }
  entries_.clear();
  refused_lines_.clear();
  listener_.on_over();
}

}  // namespace penstock::queue
