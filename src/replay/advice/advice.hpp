// Rules that fit a trace, and the evidence for them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/advice/capacity.hpp"
#include "replay/advice/failures.hpp"
#include "replay/advice/rate_limit.hpp"
#include "replay/source.hpp"
#include "replay/trace/skipped_lines.hpp"
#include "text/forwarded.hpp"

namespace penstock::replay {

struct AdviceSettings {
  Source source{};
  std::vector<std::string> per{};
  double budget = 0.001;  ///< The share of requests that the limit may refuse.
  std::int64_t max_requests = Arrivals::capacity;
  Progress fitting{};
  int ipv6_prefix = default_ipv6_prefix;
};

/// What was read.
struct Sample {
  std::string name{};
  std::string format{};
  std::int64_t requests = 0;
  std::int64_t keys = 0;
  std::int64_t outcomes = 0;
  Instant first{};
  Instant last{};
  SkippedLines skipped{};
  bool cut_short = false;
  bool has_costs = false;
  bool is_load_test = false;
};

struct Advice {
  AdviceSettings settings;
  Sample sample{};
  std::optional<RateAdvice> rate{};
  std::optional<BreakerAdvice> breaker{};
  std::optional<CapacityAdvice> capacity{};  ///< Empty for a trace without latencies.

  [[nodiscard]] bool has_capacity() const {
    return capacity && capacity->finding == CapacityAdvice::Finding::found;
  }
};

/// Throws Error for a trace that cannot be read, or that is too short for a limit of either kind.
Advice advise(const AdviceSettings& settings);

/// Reasons to doubt the advised rate, each a sentence without its capital or stop.
std::vector<std::string> doubts_about(const Advice& advice);

/// A rules file with the evidence in comments.
std::string rules_file(const Advice& advice);

}  // namespace penstock::replay
