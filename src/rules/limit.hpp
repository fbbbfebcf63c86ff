#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <penstock/rules.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "algorithms/bucket.hpp"
#include "algorithms/slots.hpp"
#include "algorithms/window.hpp"
#include "rules/checks.hpp"
#include "rules/matcher.hpp"
#include "rules/name.hpp"

namespace penstock::rules {

constexpr std::array<std::pair<std::string_view, Algorithm>, 5> algorithm_names{{
    {"token-bucket", Algorithm::token_bucket},
    {"leaky-bucket", Algorithm::leaky_bucket},
    {"fixed-window", Algorithm::fixed_window},
    {"sliding-log", Algorithm::sliding_log},
    {"sliding-window", Algorithm::sliding_window},
}};

/// Keeps the period of a share within range.
constexpr std::int64_t max_nodes = 10'000;

std::string_view to_string(Algorithm algorithm);

std::vector<std::string> sorted(std::vector<std::string> names);

/// A validated limit, in the form that decisions need.
struct Limit {
  /// Throws InvalidRule.
  explicit Limit(LimitRule source);
  /// A concurrency limit whose slots are a breaker's probes.
  static Limit probes(LimitRule source);
  /// Stands in for the limit whose slot a ticket holds, which this node's rules need not have.
  static const Limit& of_ticket(bool probe);

  /// One node's part of it, on the same counters. It is neither unlimited nor closed.
  [[nodiscard]] Limit share(std::int64_t nodes) const;

  /// The most that one request can take.
  [[nodiscard]] std::int64_t size() const {
    return rule.concurrency.value_or(rule.burst.value_or(rule.rate.count));
  }
  [[nodiscard]] bool unlimited() const { return rule.rate == Rate::unlimited(); }
  [[nodiscard]] bool closed() const { return size() == 0; }
  /// Null for a rate limit.
  [[nodiscard]] const algorithms::Slots* slots() const { return std::get_if<algorithms::Slots>(&settings); }
  /// Whether it can admit a request with a wait.
  [[nodiscard]] bool waits() const;

  LimitRule rule;
  Name name;
  /// Unused when unlimited or closed.
  std::variant<algorithms::Bucket, algorithms::Window, algorithms::Slots> settings;
  std::vector<std::string> per;  ///< Sorted, so that their order in the rule does not matter.
  std::vector<Matcher> when;
  /// What must stay the same for stored state to keep its meaning. Stored keys are derived from it.
  std::string signature;
  /// Stands for `signature` within this process.
  std::uint64_t signature_id;
  /// No other Limit in this process has had the same.
  std::uint64_t serial;
  /// Units that are there only to tell "just spent" from "overspent", as Envoy's counting must. Every share
  /// has them whole.
  std::int64_t spare = 0;
  /// If it waits: the same limit, on the same counters, for a request that cannot.
  std::unique_ptr<const Limit> without_wait;
};

}  // namespace penstock::rules
