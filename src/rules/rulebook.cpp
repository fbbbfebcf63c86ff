#include "rules/rulebook.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "text/quote.hpp"

namespace penstock::rules {
namespace {

using Kind = InvalidRule::Kind;

constexpr std::size_t max_name_bytes = 64;
/// Past this, looking for a near miss would make a mistyped name costly to answer.
constexpr std::size_t max_suggestion_candidates = 200;

/// Names go into URLs, headers, JSON and CSV as they are.
bool is_safe_name(std::string_view name) {
  const auto is_safe = [](char letter) {
    return absl::ascii_isalnum(letter) || std::string_view{"-_.:"}.find(letter) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= max_name_bytes && absl::ascii_isalnum(name.front()) &&
         std::ranges::all_of(name, is_safe);
}

}  // namespace

Rulebook::Rulebook(const RuleSet& rules, Source source, Gate gate)
    : gate_(std::move(gate)), source_(std::move(source)) {
  // Reserved in full, as policies and indexes point into these.
  limits_.reserve(rules.limits.size());
  breakers_.reserve(rules.breakers.size());
  policies_.reserve(rules.limits.size() + rules.breakers.size() + rules.policies.size());
  for (const LimitRule& rule : rules.limits) {
    add(Kind::limit, {.name = intern(rule.name), .limits = {&limits_.emplace_back(rule)}});
  }
  for (const BreakerRule& rule : rules.breakers) {
    add(Kind::breaker, {.name = intern(rule.name), .breaker = &breakers_.emplace_back(rule)});
  }
  for (const PolicyRule& rule : rules.policies) add(Kind::policy, resolve(rule));
  if (policies_.empty()) throw RulesError("the rules define no limits or breakers");
}

Rulebook::Rulebook(envoy::Domains domains, Source source)
    : domains_(std::move(domains)), source_(std::move(source)) {}

Rulebook::Rulebook(Limit only) {
  const Limit& limit = limits_.emplace_back(std::move(only));
  add(Kind::limit, {.name = limit.name, .limits = {&limit}});
}

void Rulebook::add(Kind kind, Policy policy) {
  const Name name = policy.name;
  const Checker check{kind, name.text};
  if (!is_safe_name(name.text)) {
    check.fail("", "a name is 1 to 64 ASCII letters, digits and - _ . : and begins with a letter or digit");
  }
  policy.book = this;
  policy.waits = std::ranges::any_of(policy.limits, &Limit::waits);
  policy.reports =
      policy.breaker != nullptr || policy.retry ||
      std::ranges::any_of(policy.limits, [](const Limit* limit) { return limit->slots() != nullptr; });
  const Policy* added = &policies_.emplace_back(std::move(policy));
  if (!by_name_.emplace(name.text, added).second) {
    check.fail("", "the name is taken; limits, breakers and policies share one namespace");
  }
  by_id_.resize(std::max(by_id_.size(), name.id + 1));
  by_id_[name.id] = added;
}

const Policy& Rulebook::named(const PolicyRule& rule, Kind kind, const std::string& name) const {
  const Checker check{Kind::policy, rule.name, kind == Kind::limit ? "limits" : "breaker"};
  const Policy* found = find(name);
  if (found == nullptr) {
    check.fail("", fmt::format("there is no {} {}{}", to_string(kind), quote(name), suggestion(name)));
  }
  const auto position = static_cast<std::size_t>(found - policies_.data());
  Kind actual = position < limits_.size() ? Kind::limit : Kind::breaker;
  if (position >= limits_.size() + breakers_.size()) actual = Kind::policy;
  if (actual != kind) {
    check.fail("", fmt::format("{} is a {}, not a {}", quote(name), to_string(actual), to_string(kind)));
  }
  return *found;
}

Policy Rulebook::resolve(const PolicyRule& rule) const {
  const Checker check{Kind::policy, rule.name};
  if (rule.limits.empty() && rule.breaker.empty() && !rule.retry) {
    check.fail("", "a policy needs limits, a breaker or retry, as in limits: [a, b]");
  }
  if (rule.limits.size() > max_limits_in_a_policy) {
    check.fail("limits", fmt::format("a policy has at most {} limits", max_limits_in_a_policy));
  }

  Policy policy{.name = intern(rule.name)};
  for (const std::string& name : rule.limits) {
    const Limit* limit = named(rule, Kind::limit, name).limits.front();
    if (std::ranges::count(policy.limits, limit) > 0) {
      check.fail("limits", fmt::format("{} is listed twice", quote(name)));
    }
    const auto waiting = std::ranges::find_if(policy.limits, &Limit::waits);
    if (limit->waits() && waiting != policy.limits.end()) {
      check.fail("limits",
                 fmt::format("both {} and {} make callers wait; a policy can have only one such limit",
                             quote((*waiting)->name.text), quote(name)));
    }
    policy.limits.push_back(limit);
  }
  if (!rule.breaker.empty()) policy.breaker = named(rule, Kind::breaker, rule.breaker).breaker;
  if (rule.retry) policy.retry = std::make_unique<const Retry>(rule.name, *rule.retry);
  return policy;
}

const Policy* Rulebook::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::string Rulebook::unknown(std::string_view name) const {
  if (!domains_.empty()) {
    return fmt::format("there is no policy {}: rules in Envoy's format answer only gRPC and /json",
                       quote(name));
  }
  return fmt::format("there is no {} {}{}",
                     breakers_.empty() ? "policy or limit" : "policy, limit or breaker", quote(name),
                     suggestion(name));
}

std::string Rulebook::suggestion(std::string_view name) const {
  if (policies_.size() > max_suggestion_candidates) return {};
  std::vector<std::string_view> names(policies_.size());
  std::ranges::transform(policies_, names.begin(), [](const Policy& policy) { return policy.name.text; });
  return did_you_mean(name, names);
}

}  // namespace penstock::rules
