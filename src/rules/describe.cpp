#include "rules/describe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "rules/describe_features.hpp"
#include "rules/envoy/describe.hpp"
#include "rules/overrides.hpp"
#include "rules/quantities.hpp"
#include "rules/queue.hpp"
#include "text/quote.hpp"

namespace penstock::rules {
namespace {

using algorithms::Bucket;
using algorithms::BucketKind;

using Lines = std::vector<std::string>;

std::string paragraph(const Lines& lines, std::string_view indent) {
  return fmt::format("{}{}\n", indent, fmt::join(lines, fmt::format("\n{}  ", indent)));
}

std::string scope(const std::vector<std::string>& per) {
  return per.empty() ? "shared by all callers" : fmt::format("for each {}", fmt::join(per, " and "));
}

std::string mechanism(const Limit& limit) {
  const LimitRule& rule = limit.rule;
  if (const auto* bucket = std::get_if<Bucket>(&limit.settings)) {
    const std::string max_wait = format_duration(bucket->max_wait);
    if (bucket->kind == BucketKind::leaky && (bucket->burst == 1 || !limit.waits())) {
      return "A leaky bucket with no queue: a request is refused until those before it have drained.";
    }
    if (bucket->kind == BucketKind::leaky) {
      return fmt::format("A leaky bucket of {}: requests leave evenly, each waiting up to {}.", bucket->burst,
                         max_wait);
    }
    return fmt::format("A token bucket of {} that refills continuously{}.", bucket->burst,
                       limit.waits() ? "; a request may wait up to " + max_wait + " for its turn" : "");
  }
  if (rule.algorithm == Algorithm::sliding_log) return "A sliding log, exact to the microsecond.";
  if (rule.algorithm == Algorithm::sliding_window) return "A sliding window.";
  if (rule.starts == WindowStart::first_request) return "A fixed window, opened by the first request.";
  const auto offset = rule.utc_offset.value_or(std::chrono::minutes{0}).count();
  return fmt::format("A fixed window on the clock, at UTC{}{:02}:{:02}.", offset < 0 ? '-' : '+',
                     std::abs(offset) / 60, std::abs(offset) % 60);
}

/// The most that can get through in any stretch of one period.
std::string worst_case(const Limit& limit) {
  const LimitRule& rule = limit.rule;
  const std::string period = format_duration(rule.rate.period);
  if (const auto* bucket = std::get_if<Bucket>(&limit.settings)) {
    if (bucket->kind == BucketKind::leaky) {
      const std::int64_t queue =
          std::min(bucket->burst, algorithms::refilled_in(rule.rate, bucket->max_wait) + 1);
      return fmt::format("At cost 1, admits at most {} at once and {} in any {}, and lets out {}.", queue,
                         queue + rule.rate.count, period, format_rate(rule.rate));
    }
    return fmt::format("Admits at most {} in any {}: a full bucket, and its refill{}.",
                       bucket->burst + rule.rate.count, period,
                       limit.waits() ? ", counted at their turns" : "");
  }
  if (rule.algorithm == Algorithm::fixed_window) {
    return fmt::format("Admits at most {} in a window, so {} in the {} around a boundary.", rule.rate.count,
                       2 * rule.rate.count, period);
  }
  return fmt::format("Admits at most {} in any {}.", rule.rate.count, period);
}

std::string_view outage_behaviour(const Limit& limit) {
  if (limit.outage_mode == OnStoreError::local) return "each node enforces its share";
  if (limit.outage_mode == OnStoreError::allow) return "it admits every request";
  return limit.rule.on_store_error == OnStoreError::deny
             ? "it refuses every request"
             : "it refuses every request, as it is a quota (over an hour to refill)";
}

/// An override can make a quota of a limit, or the reverse.
void describe_outage(const Limit& limit, Lines& lines) {
  std::vector<OnStoreError> described;
  const auto add = [&](const Limit& sized, const std::string& scope) {
    if (sized.unlimited() || sized.closed() || std::ranges::count(described, sized.outage_mode) > 0) return;
    described.push_back(sized.outage_mode);
    lines.push_back(fmt::format("While Redis is away{}, {}.", scope, outage_behaviour(sized)));
  };
  add(limit, "");
  for (const OverrideRule& change : limit.rule.overrides) {
    const Size size = size_under(change, limit.rule);
    add(limit.resized(size), " and an override such as " + size_text(size) + " holds");
  }
}

std::string describe(const Limit& limit, std::string_view indent) {
  const LimitRule& rule = limit.rule;

  Lines lines{fmt::format("limit {}: {}, {}", rule.name, size_text(limit.own_size()), scope(rule.per))};
  if (limit.unlimited()) {
    lines.emplace_back("Admits everything.");
  } else if (limit.closed()) {
    lines.emplace_back("Admits nothing.");
  } else if (const algorithms::Slots* slots = limit.slots()) {
    lines.push_back(fmt::format("A call holds a slot until it is reported, or has gone {} without renewal.",
                                format_duration(slots->lease)));
  } else {
    lines.push_back(mechanism(limit));
    lines.push_back(worst_case(limit));
  }
  if (const auto* cost = std::get_if<std::int64_t>(&rule.cost)) {
    lines.push_back(fmt::format("Each request costs {}.", *cost));
  } else if (const auto* attribute = std::get_if<std::string>(&rule.cost)) {
    lines.push_back(fmt::format("Each request costs its attribute {}.", *attribute));
  }
  describe_outage(limit, lines);
  for (const Condition& condition : rule.when)
    lines.push_back(fmt::format("Applies only when {}.", condition_text(condition)));
  describe_features(limit, lines);
  describe_adapt(rule, lines);
  return paragraph(lines, indent);
}

std::string describe(const Breaker& breaker, std::string_view indent) {
  const BreakerRule& rule = breaker.rule;
  const algorithms::Breaker& settings = breaker.settings;
  Lines lines{fmt::format("breaker {}: opens at {} failures, {}", rule.name,
                          format_share(settings.failure_rate.fraction()), scope(rule.per))};
  lines.push_back(fmt::format(
      "It judges at least {} calls from the last {}, {}.", rule.min_calls, format_duration(rule.window),
      rule.confidence ? "at " + format_share(*rule.confidence) + " confidence" : "by their plain ratio"));
  if (rule.slow_call)
    lines.push_back(fmt::format("A call over {} has failed.", format_duration(*rule.slow_call)));
  lines.push_back(fmt::format(
      "It stays open for {}{}, then lets {} through as probes.", format_duration(rule.open_for),
      settings.max_open_for > rule.open_for ? ", doubling up to " + format_duration(settings.max_open_for)
                                            : "",
      rule.probes));
  if (rule.ramp)
    lines.push_back(fmt::format("After closing, traffic returns over {}.", format_duration(*rule.ramp)));
  if (rule.adapt) {
    lines.push_back(fmt::format("The threshold moves between {} and {}.", format_share(rule.adapt->min),
                                format_share(rule.adapt->max)));
  }
  if (!rule.fallback.empty()) lines.emplace_back("A refusal carries its fallback.");
  return paragraph(lines, indent);
}

std::string describe(const Retry& retry, std::string_view indent) {
  const algorithms::Retry& settings = retry.settings;
  return paragraph(
      {fmt::format("retry: up to {} attempts in all", settings.attempts),
       fmt::format("The pause is up to {}, doubling up to {}.", format_duration(settings.backoff),
                   format_duration(settings.max_backoff)),
       fmt::format("Retries stay within {} of first attempts, plus up to {}.",
                   format_share(settings.budget.fraction()), format_rate(retry.floor.rule.rate))},
      indent);
}

std::string describe(const Queue& queue) {
  const QueueRule& rule = queue.rule;
  // The rest of the URL may hold a secret.
  const std::string taker = queue.endpoint ? fmt::format("{}://{}", queue.endpoint->tls ? "https" : "http",
                                                         queue.endpoint->authority)
                                           : "library consumers";
  Lines lines{fmt::format("queue {}: delivers to {}, {}", rule.name, taker,
                          rule.policy.empty() ? "unpaced" : "as fast as " + rule.policy + " allows")};
  if (queue.admit != nullptr) lines.push_back(fmt::format("A job must pass {} to get in.", rule.admit));
  lines.push_back(fmt::format("It holds up to {} jobs and {}, in Redis, and refuses more.", rule.max_length,
                              format_size(rule.max_bytes)));
  lines.push_back(fmt::format("The fleet runs up to {} at once, each for up to {}.", rule.max_in_flight,
                              format_duration(rule.timeout)));
  if (rule.max_age)
    lines.push_back(fmt::format("A job still waiting after {} is dead.", format_duration(*rule.max_age)));
  lines.push_back(fmt::format("Results are kept for {}, and dead jobs for {}.",
                              format_duration(rule.keep_done), format_duration(rule.keep_dead)));
  return paragraph(lines, "") + describe(*queue.retrying->retry, "  ");
}

std::string_view summary(const Policy& policy) {
  if (policy.limits.empty()) {
    return policy.breaker != nullptr ? "a request must pass this breaker" : "every request passes";
  }
  if (policy.breaker != nullptr) return "a request passes the limits and the breaker, or is charged to none";
  return policy.limits.size() == 1 ? "a request must pass this limit"
                                   : "a request passes all of these limits, or is charged to none";
}

}  // namespace

std::string describe(const Rulebook& book) {
  std::string text = envoy::describe(book.domains());
  absl::flat_hash_set<const void*> described;
  for (const Policy& policy : book.policies()) {
    text += fmt::format("policy {}: {}\n", policy.name.text, summary(policy));
    if (policy.priority != Priority::normal)
      text += fmt::format("  priority: {}\n", to_string(policy.priority));
    for (const Limit* limit : policy.limits) text += describe(*limit, "  ");
    if (policy.breaker != nullptr) text += describe(*policy.breaker, "  ");
    if (policy.retry) text += describe(*policy.retry, "  ");
    text += '\n';
    described.insert(policy.limits.begin(), policy.limits.end());
    described.insert(policy.breaker);
  }
  for (const Limit& limit : book.limits()) {
    if (!described.contains(&limit)) text += describe(limit, "") + '\n';
  }
  for (const Breaker& breaker : book.breakers()) {
    if (!described.contains(&breaker)) text += describe(breaker, "") + '\n';
  }
  for (const auto& queue : book.queues()) text += describe(*queue) + '\n';
  return text;
}

}  // namespace penstock::rules
