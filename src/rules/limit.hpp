#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <penstock/errors.hpp>
#include <penstock/rules.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "algorithms/bucket.hpp"
#include "algorithms/window.hpp"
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

/// Words that have a meaning of their own in a request.
constexpr std::array<std::string_view, 3> reserved_attributes{"cost", "hold", "attempt"};

std::string_view to_string(Algorithm algorithm);

/// A fault in one rule. It says where, so that a rules file can turn that into a line.
class InvalidRule : public RulesError {
 public:
  enum class Kind : std::uint8_t { limit, policy };

  InvalidRule(Kind rule_kind, std::string rule_name, std::string_view rule_key, std::string_view cause);

  Kind kind;
  std::string name;
  std::string key;  ///< Empty when the rule as a whole is at fault.
};

/// A validated limit, in the form that decisions need.
struct Limit {
  /// Throws InvalidRule.
  explicit Limit(LimitRule source);

  [[nodiscard]] bool unlimited() const { return rule.rate == Rate::unlimited(); }
  [[nodiscard]] bool closed() const { return rule.rate.count == 0; }
  /// Whether it can admit a request with a wait.
  [[nodiscard]] bool waits() const;

  LimitRule rule;
  Name name;
  std::variant<algorithms::Bucket, algorithms::Window> settings;  ///< Unused when unlimited or closed.
  std::vector<std::string> per;  ///< Sorted, so that their order in the rule does not matter.
  std::vector<Matcher> when;
  /// What must stay the same for stored state to keep its meaning. Stored keys are derived from it.
  std::string signature;
  /// Stands for `signature` within this process.
  std::uint64_t signature_id;
  /// No other Limit in this process has had the same.
  std::uint64_t serial;
  /// If it waits: the same limit, on the same counters, for a request that cannot.
  std::unique_ptr<const Limit> without_wait;
};

}  // namespace penstock::rules
