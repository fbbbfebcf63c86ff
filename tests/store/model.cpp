#include "model.hpp"

#include <algorithm>
#include <functional>
#include <limits>

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using store::Action;

constexpr std::int64_t a_century = 100 * std::chrono::microseconds{std::chrono::days{366}}.count();
constexpr std::int64_t most_units = 100'000'000'000'000;
constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

/// How long from `now` until something holds that then goes on holding.
std::int64_t time_until(std::int64_t now, const std::function<bool(std::int64_t)>& holds) {
  if (holds(now)) return 0;
  std::int64_t too_soon = 0;
  std::int64_t enough = 2 * a_century;
  while (too_soon + 1 < enough) {
    const std::int64_t middle = (too_soon + enough) / 2;
    (holds(now + middle) ? enough : too_soon) = middle;
  }
  return enough;
}

std::chrono::milliseconds rounded_up(std::int64_t time) {
  return std::chrono::milliseconds{(time + 999) / 1000};
}

}  // namespace

bool ModelCounter::is_bucket() const {
  return rule_.algorithm == Algorithm::token_bucket || rule_.algorithm == Algorithm::leaky_bucket;
}

ModelCounter::Exact ModelCounter::deepest_debt() const {
  const Exact in_a_century = Exact{a_century} * rule_.rate.count / scaled(1) * scaled(1);
  return is_bucket() ? std::min(in_a_century, scaled(most_units)) : scaled(most_units);
}

bool ModelCounter::counts(const Admission& admission, std::int64_t time) const {
  const std::int64_t period = rule_.rate.period.count();
  if (rule_.algorithm == Algorithm::sliding_window) {
    const std::int64_t slice = period / 32;
    return admission.time / slice >= (time - period + 1) / slice;
  }
  if (rule_.algorithm == Algorithm::sliding_log || rule_.starts == WindowStart::first_request) {
    return admission.time > time - period;
  }
  const std::int64_t offset = std::chrono::microseconds{rule_.utc_offset.value_or(0min)}.count();
  return (admission.time + offset) / period == (time + offset) / period;
}

ModelCounter::Exact ModelCounter::used(std::int64_t time) const {
  Exact total = std::max<Exact>(0, level_ - (Exact{time - level_time_} * rule_.rate.count));
  for (const Admission& admission : admissions_)
    total += counts(admission, time) ? scaled(admission.units) : 0;
  return total;
}

bool ModelCounter::turn_has_come(std::int64_t cost, std::int64_t time) const {
  return used(time) <= (rule_.algorithm == Algorithm::leaky_bucket ? 0 : scaled(size() - cost));
}

bool ModelCounter::admits(std::int64_t cost, std::int64_t time) const {
  const bool leaky = rule_.algorithm == Algorithm::leaky_bucket;
  const std::int64_t max_wait = rule_.max_wait.value_or(leaky ? 10s : 0s).count();
  return turn_has_come(cost, time + max_wait) &&
         used(time) + scaled(cost) <= (leaky ? scaled(size()) : deepest_debt());
}

void ModelCounter::add(std::int64_t units, std::int64_t now) {
  const Exact room = (deepest_debt() - used(now)) / scaled(1);
  units = static_cast<std::int64_t>(std::min<Exact>(units, room));
  if (is_bucket()) {
    level_ = used(now) + scaled(units);
    level_time_ = now;
    return;
  }
  std::erase_if(admissions_, [&](const Admission& admission) { return !counts(admission, now); });
  const bool window_is_open = rule_.starts == WindowStart::first_request && !admissions_.empty();
  if (units > 0) admissions_.push_back({window_is_open ? admissions_.front().time : now, units});
}

void ModelCounter::give_back(std::int64_t units, std::int64_t now) {
  if (is_bucket()) level_ = std::max<Exact>(0, used(now) - scaled(units));
  level_time_ = now;
  for (Admission& admission : admissions_) {
    const std::int64_t returned = counts(admission, now) ? std::min(units, admission.units) : 0;
    units -= returned;
    admission.units -= returned;
  }
  std::erase_if(admissions_, [](const Admission& admission) { return admission.units == 0; });
}

void ModelCounter::describe(Decision& decision, std::int64_t now) const {
  decision.by = rule_.name;
  decision.rate = rule_.rate;
  decision.limit = size();
  decision.remaining = static_cast<std::int64_t>(std::max<Exact>(0, scaled(size()) - used(now)) / scaled(1));
  decision.reset_after = rounded_up(time_until(now, [&](std::int64_t time) { return used(time) == 0; }));
  const auto has_more = [&](std::int64_t time) {
    return used(time) <= std::max<Exact>(0, scaled(size() - decision.remaining - 1));
  };
  decision.refill_after = rounded_up(time_until(now, has_more));
}

Decision ModelCounter::decide(const std::vector<ModelCounter*>& counters, Action action, std::int64_t cost,
                              std::int64_t now) {
  Decision decision;
  std::int64_t longest = 0;
  const std::int64_t need = std::max<std::int64_t>(cost, 1);
  for (const ModelCounter* counter : action == Action::take ? counters : std::vector<ModelCounter*>{}) {
    const auto admits = [&](std::int64_t time) { return counter->admits(need, time); };
    const std::int64_t retry = need > counter->size() ? never : time_until(now, admits);
    if (retry <= longest) continue;
    longest = retry;
    decision = {.allowed = false, .reason = Reason::too_large, .retry_after = std::nullopt};
    if (retry != never)
      decision = {.allowed = false, .reason = Reason::limited, .retry_after = rounded_up(retry)};
    counter->describe(decision, now);
  }
  if (!decision.allowed) return decision;

  for (ModelCounter* counter : counters) {
    if (action == Action::take && cost > 0) {
      const auto turn = [&](std::int64_t time) { return counter->turn_has_come(cost, time); };
      decision.wait = std::max(decision.wait, rounded_up(time_until(now, turn)));
    }
    if (action == Action::refund) {
      counter->give_back(cost, now);
    } else {
      counter->add(cost, now);
    }
    Decision described = decision;
    counter->describe(described, now);
    if (decision.by.empty() || described.remaining < decision.remaining) decision = described;
  }
  return decision;
}

}  // namespace penstock::tests
