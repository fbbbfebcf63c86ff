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

Rulebook::Rulebook(const RuleSet& rules, Source source) : source_(std::move(source)) {
  if (rules.limits.empty()) throw RulesError("the rules define no limits");

  // Reserved in full, as policies and indexes point into these.
  limits_.reserve(rules.limits.size());
  policies_.reserve(rules.limits.size() + rules.policies.size());
  for (const LimitRule& rule : rules.limits) add(Kind::limit, rule.name, {&limits_.emplace_back(rule)});
  for (const PolicyRule& rule : rules.policies) add(Kind::policy, rule.name, resolve(rule));
}

void Rulebook::add(Kind kind, const std::string& name, std::vector<const Limit*> limits) {
  if (!is_safe_name(name)) {
    throw InvalidRule(
        kind, name, "",
        "a name is 1 to 64 ASCII letters, digits and - _ . : and begins with a letter or digit");
  }
  const bool waits = std::ranges::any_of(limits, &Limit::waits);
  const Policy& policy = policies_.emplace_back(Policy{this, intern(name), std::move(limits), waits});
  if (!by_name_.emplace(policy.name.text, &policy).second) {
    throw InvalidRule(kind, name, "", "the name is taken; limits and policies share one namespace");
  }
  by_id_.resize(std::max(by_id_.size(), policy.name.id + 1));
  by_id_[policy.name.id] = &policy;
}

std::vector<const Limit*> Rulebook::resolve(const PolicyRule& rule) const {
  const auto fault = [&](std::string_view cause) {
    return InvalidRule(Kind::policy, rule.name, "limits", cause);
  };
  if (rule.limits.empty() || rule.limits.size() > max_limits_in_a_policy) {
    throw fault(
        fmt::format("a policy needs from 1 to {} limits, as in limits: [a, b]", max_limits_in_a_policy));
  }

  std::vector<const Limit*> limits;
  for (const std::string& name : rule.limits) {
    const Policy* named = find(name);
    if (named == nullptr) throw fault(fmt::format("there is no limit {}{}", quote(name), suggestion(name)));
    const Limit* limit = named->limits.front();
    if (limit->name.text != name) throw fault(fmt::format("{} is a policy, not a limit", quote(name)));
    if (std::ranges::count(limits, limit) > 0) throw fault(fmt::format("{} is listed twice", quote(name)));
    const auto waiting = std::ranges::find_if(limits, &Limit::waits);
    if (limit->waits() && waiting != limits.end()) {
      throw fault(fmt::format("both {} and {} make callers wait; a policy can have only one such limit",
                              quote((*waiting)->name.text), quote(name)));
    }
    limits.push_back(limit);
  }
  return limits;
}

const Policy* Rulebook::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::string Rulebook::unknown(std::string_view name) const {
  return fmt::format("there is no policy or limit {}{}", quote(name), suggestion(name));
}

std::string Rulebook::suggestion(std::string_view name) const {
  if (policies_.size() > max_suggestion_candidates) return {};
  std::vector<std::string_view> names(policies_.size());
  std::ranges::transform(policies_, names.begin(), [](const Policy& policy) { return policy.name.text; });
  return did_you_mean(name, names);
}

}  // namespace penstock::rules
