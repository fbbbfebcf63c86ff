#include "rules/limit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::rules {
namespace {

using algorithms::Bucket;
using algorithms::BucketKind;
using algorithms::Micros;
using algorithms::Slots;
using algorithms::Window;
using namespace std::chrono_literals;

constexpr Micros default_leaky_wait = 10s;
constexpr Micros longest_wait = 24h;
constexpr Micros default_ticket_ttl = 30s;
constexpr std::int64_t max_concurrency = 1'000'000'000;

Checker checker_of(const LimitRule& rule) { return {InvalidRule::Kind::limit, rule.name}; }

[[noreturn]] void fail(const LimitRule& rule, std::string_view key, std::string_view cause) {
  checker_of(rule).fail(key, cause);
}

bool is_bucket(const LimitRule& rule) {
  return rule.algorithm == Algorithm::token_bucket || rule.algorithm == Algorithm::leaky_bucket;
}

/// `unlimited` and `0/s` give the same answer whatever has been used.
bool counts(const LimitRule& rule) { return rule.rate != Rate::unlimited() && rule.rate.count > 0; }

std::int64_t capacity(const LimitRule& rule) { return rule.burst.value_or(rule.rate.count); }

void check_rate(const LimitRule& rule) {
  if (rule.rate == Rate::unlimited()) return;
  if (rule.rate == Rate{})
    fail(rule, "rate", "a rate is required, such as rate: 5/s, or else concurrency: 10");
  if (rule.rate.count < 0 || rule.rate.count > algorithms::max_count) {
    fail(rule, "rate", "the rate's count must be from 0 to 10^12");
  }
  if (rule.rate.period < algorithms::min_period || rule.rate.period > algorithms::max_period) {
    fail(rule, "rate", "the rate's period must be from 1ms to 366day");
  }
  if (rule.algorithm == Algorithm::sliding_log && rule.rate.count > algorithms::max_log_entries) {
    fail(rule, "rate", "a sliding-log holds at most 100000; use algorithm: sliding-window");
  }
}

void check_effects(const LimitRule& rule) {
  const auto only_for = [&](bool set, std::string_view key, bool applies, std::string_view whom) {
    if (set && !applies) fail(rule, key, fmt::format("{} has no effect except on {}; remove it", key, whom));
  };
  const bool fixed = rule.algorithm == Algorithm::fixed_window;
  only_for(rule.burst.has_value(), "burst", is_bucket(rule), "a token-bucket or leaky-bucket");
  only_for(rule.max_wait.has_value(), "max_wait", is_bucket(rule), "a token-bucket or leaky-bucket");
  only_for(rule.burst.has_value(), "burst", counts(rule), "a rate that is neither 0 nor unlimited");
  only_for(rule.max_wait.has_value(), "max_wait", counts(rule), "a rate that is neither 0 nor unlimited");
  only_for(rule.ticket_ttl.has_value(), "ticket_ttl", false, "a concurrency limit or a breaker");
  only_for(rule.starts.has_value(), "starts", fixed, "a fixed-window");
  only_for(rule.utc_offset.has_value(), "utc_offset", fixed && rule.starts != WindowStart::first_request,
           "a fixed-window that starts on the clock");
  const Micros offset = rule.utc_offset.value_or(0min);
  only_for(offset != 0us, "utc_offset", offset % rule.rate.period != 0us,
           "a period whose boundaries it moves");
  only_for(rule.max_wait > 0us, "max_wait", rule.algorithm != Algorithm::leaky_bucket || capacity(rule) > 1,
           "a leaky-bucket with room to queue, which takes a burst above 1");
}

void check_ranges(const LimitRule& rule) {
  if (rule.burst && (*rule.burst < 1 || *rule.burst > algorithms::max_count)) {
    fail(rule, "burst", "burst must be from 1 to 10^12; to admit nothing, write rate: 0/s");
  }
  if (rule.burst && *rule.burst > algorithms::refilled_in(rule.rate, algorithms::max_refill_time)) {
    fail(rule, "burst", "the bucket would take over 100 years to refill; lower burst or raise the rate");
  }
  if (rule.max_wait && (*rule.max_wait < 0s || *rule.max_wait > longest_wait)) {
    fail(rule, "max_wait", "max_wait must be from 0 to 1day");
  }
  if (rule.utc_offset && (*rule.utc_offset <= -24h || *rule.utc_offset >= 24h)) {
    fail(rule, "utc_offset", "utc_offset must be less than 24 hours");
  }
  if (const auto* cost = std::get_if<std::int64_t>(&rule.cost)) {
    if (*cost < 1 || *cost > algorithms::max_count) fail(rule, "cost", "cost must be from 1 to 10^12");
    if (counts(rule) && *cost > capacity(rule)) {
      fail(rule, "cost", fmt::format("a cost of {} can never fit in {}", *cost, capacity(rule)));
    }
  }
}

void check_concurrency(const LimitRule& rule) {
  if (rule.rate != Rate{}) {
    fail(rule, "concurrency", "a limit has a rate or a concurrency; for both, put two limits in a policy");
  }
  const auto only_for_rates = [&](bool set, std::string_view key) {
    if (set) fail(rule, key, fmt::format("{} has no effect on a concurrency limit; remove it", key));
  };
  only_for_rates(rule.algorithm != Algorithm::token_bucket, "algorithm");
  only_for_rates(rule.burst.has_value(), "burst");
  only_for_rates(!std::holds_alternative<std::monostate>(rule.cost), "cost");
  only_for_rates(rule.max_wait.has_value(), "max_wait");
  only_for_rates(rule.starts.has_value(), "starts");
  only_for_rates(rule.utc_offset.has_value(), "utc_offset");
  checker_of(rule).count("concurrency", rule.concurrency, 0, max_concurrency);
  checker_of(rule).duration("ticket_ttl", rule.ticket_ttl, 1ms, algorithms::max_lease);
}

LimitRule checked(LimitRule rule) {
  if (rule.concurrency) {
    check_concurrency(rule);
  } else {
    check_rate(rule);
    check_effects(rule);
    check_ranges(rule);
  }
  checker_of(rule).attributes("per", rule.per);
  if (const auto* attribute = std::get_if<std::string>(&rule.cost))
    checker_of(rule).attributes("cost", {*attribute});
  return rule;
}

std::variant<Bucket, Window, Slots> settings_of(const LimitRule& rule) {
  if (rule.concurrency) return Slots{*rule.concurrency, rule.ticket_ttl.value_or(default_ticket_ttl)};
  if (!counts(rule)) return Window{};
  switch (rule.algorithm) {
    case Algorithm::token_bucket:
      return Bucket{BucketKind::token, rule.rate, capacity(rule), rule.max_wait.value_or(0us)};
    case Algorithm::leaky_bucket:
      return Bucket{BucketKind::leaky, rule.rate, capacity(rule), rule.max_wait.value_or(default_leaky_wait)};
    case Algorithm::sliding_log:
      return Window::log(rule.rate);
    case Algorithm::sliding_window:
      return Window::sliding(rule.rate);
    case Algorithm::fixed_window:
      break;
  }
  return rule.starts == WindowStart::first_request ? Window::from_first_request(rule.rate)
                                                   : Window::fixed(rule.rate, rule.utc_offset.value_or(0min));
}

std::vector<Matcher> matchers_of(const LimitRule& rule) {
  std::vector<std::string> names;
  std::vector<Matcher> matchers;
  for (const Condition& condition : rule.when) {
    names.push_back(condition.attribute);
    if (condition.any_of.empty()) {
      fail(rule, "when", fmt::format("no value of {} could match an empty list", quote(condition.attribute)));
    }
    try {
      matchers.emplace_back(condition);
    } catch (const Error& error) {
      fail(rule, "when", error.what());
    }
  }
  checker_of(rule).attributes("when", names);
  return matchers;
}

/// Part of the stored format. No part can hold a newline, so no two limits' signatures run together.
std::string signature_of(const LimitRule& rule, const std::vector<std::string>& per) {
  const Micros window = is_bucket(rule) ? 0us : rule.rate.period;
  return fmt::format("{}\n{}\n{}\n{}\n", rule.name,
                     rule.concurrency ? "concurrency" : to_string(rule.algorithm), window.count(),
                     fmt::join(per, ","));
}

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace

std::string_view to_string(Algorithm algorithm) {
  return std::ranges::find(algorithm_names, algorithm, [](const auto& entry) { return entry.second; })->first;
}

std::vector<std::string> sorted(std::vector<std::string> names) {
  std::ranges::sort(names);
  return names;
}

Limit::Limit(LimitRule source)
    : rule(checked(std::move(source))),
      name(intern(rule.name)),
      settings(settings_of(rule)),
      per(sorted(rule.per)),
      when(matchers_of(rule)),
      signature(signature_of(rule, per)),
      signature_id(intern(signature).id),
      serial(next_serial()) {
  if (!waits()) return;
  LimitRule impatient = rule;
  impatient.max_wait = 0us;
  without_wait = std::make_unique<const Limit>(std::move(impatient));
}

Limit Limit::probes(LimitRule source) {
  Limit limit{std::move(source)};
  std::get<Slots>(limit.settings).are_probes = true;
  return limit;
}

const Limit& Limit::of_ticket(bool probe) {
  // Never destroyed, like the names.
  static const Limit& slots = *new Limit{{.name = "slots", .concurrency = 1}};
  static const Limit& probes = *new Limit{Limit::probes({.name = "probes", .concurrency = 1})};
  return probe ? probes : slots;
}

Limit Limit::share(std::int64_t nodes) const {
  Limit part{rule};
  LimitRule& smaller = part.rule;
  const std::int64_t whole = std::max<std::int64_t>(size() - spare, 1);
  const std::int64_t part_size = std::min(std::max<std::int64_t>(whole / nodes, 1) + spare, size());
  if (rule.concurrency) {
    smaller.concurrency = part_size;
  } else if (is_bucket(rule)) {
    smaller.burst = part_size;
    smaller.rate.period *= nodes;
  } else {
    // A window counts whole units, so a share of less than one gets a longer period instead.
    smaller.rate = {part_size,
                    std::max(rule.rate.period, (rule.rate.period * nodes + Micros{whole - 1}) / whole)};
  }
  part.settings = settings_of(smaller);
  if (auto* bucket = std::get_if<Bucket>(&part.settings))
    bucket->ceiling = std::max(bucket->ceiling, part_size);
  return part;
}

bool Limit::waits() const {
  const auto* bucket = std::get_if<Bucket>(&settings);
  return bucket != nullptr && bucket->max_wait > 0us;
}

}  // namespace penstock::rules
