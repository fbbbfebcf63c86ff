#include "rules/breaker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "rules/quantities.hpp"

namespace penstock::rules {
namespace {

using algorithms::max_open_time;
using algorithms::Micros;
using algorithms::Share;
using namespace std::chrono_literals;

constexpr double least_share = 0.0001;
constexpr double default_failure_rate = 0.5;
constexpr std::int64_t max_min_calls = 1'000'000'000;
constexpr std::int64_t max_probes = 1000;
constexpr std::size_t max_fallback_bytes = 65536;
constexpr Micros default_max_backoff = 10s;
constexpr Rate retry_floor{10, 1s};

void check_adapt(const BreakerRule& rule, const BreakerRule::Range& range) {
  const Checker check{InvalidRule::Kind::breaker, rule.name, "adapt"};
  check.share("adapt's min", range.min, least_share, 1);
  check.share("adapt's max", range.max, least_share, 1);
  if (Share::of(range.min) >= Share::of(range.max)) check.fail("", "adapt's min must be below its max");
  if (rule.failure_rate && (*rule.failure_rate < range.min || *rule.failure_rate > range.max)) {
    check.fail(
        "", fmt::format("the threshold starts at failure_rate, {}, which must be within adapt's min and max",
                        format_share(*rule.failure_rate)));
  }
}

BreakerRule checked(BreakerRule rule) {
  const Checker check{InvalidRule::Kind::breaker, rule.name};
  check.share("failure_rate", rule.failure_rate, least_share, 1);
  check.duration("window", rule.window, 1ms, 24h);
  check.count("min_calls", rule.min_calls, 1, max_min_calls);
  check.share("confidence", rule.confidence, 0.5, 0.999999);
  check.duration("slow_call", rule.slow_call, 1us, 24h);
  check.duration("open_for", rule.open_for, 1ms, max_open_time);
  check.duration("max_open_for", rule.max_open_for, rule.open_for, max_open_time);
  check.count("probes", rule.probes, 1, max_probes);
  check.duration("ticket_ttl", rule.ticket_ttl, 1ms, algorithms::max_lease);
  check.duration("ramp", rule.ramp, 1ms, 24h);
  if (rule.adapt) check_adapt(rule, *rule.adapt);
  check.attributes("per", rule.per);
  if (rule.fallback.size() > max_fallback_bytes) check.fail("fallback", "fallback is over 64 KiB as JSON");
  return rule;
}

algorithms::Breaker settings_of(const BreakerRule& rule) {
  const double wanted = rule.failure_rate.value_or(default_failure_rate);
  const BreakerRule::Range range = rule.adapt.value_or(BreakerRule::Range{wanted, wanted});
  return {.failure_rate = Share::of(std::clamp(wanted, range.min, range.max)),
          .lowest = Share::of(range.min),
          .highest = Share::of(range.max),
          .window = rule.window,
          .min_calls = rule.min_calls,
          .significance = rule.confidence ? std::optional{1 - *rule.confidence} : std::nullopt,
          .open_for = rule.open_for,
          .max_open_for = rule.max_open_for.value_or(rule.open_for),
          .probes = rule.probes,
          .ramp = rule.ramp.value_or(0us)};
}

algorithms::Retry settings_of(const std::string& policy, const RetryRule& rule) {
  const Checker check{InvalidRule::Kind::policy, policy, "retry"};
  check.count("attempts", rule.attempts, 1, algorithms::max_attempts);
  check.duration("backoff", rule.backoff, 0us, 24h);
  check.duration("max_backoff", rule.max_backoff, rule.backoff, 24h);
  check.share("budget", rule.budget, 0, 10);
  return {rule.attempts, rule.backoff, rule.max_backoff.value_or(std::max(rule.backoff, default_max_backoff)),
          Share::of(rule.budget)};
}

}  // namespace

Breaker::Breaker(BreakerRule source)
    : rule(checked(std::move(source))),
      name(intern(rule.name)),
      settings(settings_of(rule)),
      per(sorted(rule.per)),
      signature(fmt::format("{}\nbreaker\n0\n{}\n", rule.name, fmt::join(per, ","))),
      sole_key(KeyId::of(signature, "")),
      probes(Limit::probes({.name = rule.name, .concurrency = rule.probes, .ticket_ttl = rule.ticket_ttl})),
      fallback(rule.fallback.empty() ? nullptr : std::make_shared<const std::string>(rule.fallback)) {}

// The space keeps the floor's name apart from any limit's.
Retry::Retry(const std::string& policy, const RetryRule& rule)
    : settings(settings_of(policy, rule)), floor({.name = policy + " retries", .rate = retry_floor}) {}

}  // namespace penstock::rules
