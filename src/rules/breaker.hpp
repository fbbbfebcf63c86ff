#pragma once

#include <memory>
#include <penstock/rules.hpp>
#include <string>
#include <vector>

#include "algorithms/breaker.hpp"
#include "algorithms/retry.hpp"
#include "rules/key_id.hpp"
#include "rules/limit.hpp"

namespace penstock::rules {

/// A validated breaker. It has one circuit, or one for each tuple of `per` values.
struct Breaker {
  /// Throws InvalidRule.
  explicit Breaker(BreakerRule source);

  BreakerRule rule;
  Name name;
  algorithms::Breaker settings;
  std::vector<std::string> per;  ///< Sorted.
  std::string signature;
  KeyId sole_key;  ///< Without `per`.
  Limit probes;
  /// Null if there is none. Decisions keep it after a reload.
  std::shared_ptr<const std::string> fallback;
};

/// A policy's validated `retry`.
struct Retry {
  /// Throws InvalidRule.
  Retry(const std::string& policy, const RetryRule& rule);

  algorithms::Retry settings;
  /// The retries that the fleet may make whatever its budget.
  Limit floor;
};

}  // namespace penstock::rules
