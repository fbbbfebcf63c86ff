#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <penstock/adapt.hpp>
#include <penstock/options.hpp>
#include <penstock/rate.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace penstock {

namespace rules {
class Rulebook;
}

enum class Algorithm : std::uint8_t { token_bucket, leaky_bucket, fixed_window, sliding_log, sliding_window };
enum class WindowStart : std::uint8_t { epoch, first_request };
/// What a limit does while Redis is away: enforce this process's share, admit all, or refuse all.
/// `automatic` is `deny` for a limit whose period or time to refill is over an hour, and otherwise `local`.
enum class OnStoreError : std::uint8_t { local, allow, deny, automatic };
enum class Priority : std::uint8_t { low, normal, critical };

/// Holds when the attribute matches any of the values, globs or CIDR ranges.
struct Condition {
  std::string attribute{};
  std::vector<std::string> any_of{};
};

/// An entry of a limit's `overrides`.
struct OverrideRule {
  std::vector<Condition> when{};
  std::optional<Instant> from{};
  std::optional<Instant> until{};
  std::optional<std::chrono::microseconds> ramp{};
  std::optional<Rate> rate{};
  std::optional<std::int64_t> burst{};
  std::optional<std::int64_t> concurrency{};
};

/// A limit's `ban`.
struct BanRule {
  std::int64_t after = 10;
  std::chrono::microseconds within = std::chrono::minutes{1};
  std::chrono::microseconds length = std::chrono::minutes{5};  ///< The key `for`.
  std::optional<std::chrono::microseconds> max{};
};

/// A limit's `reserve`. Shares are fractions: 20% is 0.2.
struct ReserveRule {
  double critical = 0;
  double normal = 0;
};

/// An entry of `limits` in a rules file, field for key.
struct LimitRule {
  std::string name{};
  Rate rate{};
  Algorithm algorithm = Algorithm::token_bucket;
  std::optional<std::int64_t> burst{};
  std::vector<std::string> per{};
  /// The request's cost, a fixed number, or the name of the attribute that holds it.
  std::variant<std::monostate, std::int64_t, std::string> cost{};
  std::vector<Condition> when{};
  std::optional<std::chrono::microseconds> max_wait{};
  std::optional<WindowStart> starts{};
  std::optional<std::chrono::minutes> utc_offset{};
  /// In place of `rate`.
  std::optional<std::int64_t> concurrency{};
  std::optional<std::chrono::microseconds> ticket_ttl{};
  OnStoreError on_store_error = OnStoreError::automatic;
  std::vector<OverrideRule> overrides{};
  bool shadow = false;
  std::optional<BanRule> ban{};
  std::optional<ReserveRule> reserve{};
  std::string fair_by{};
  std::vector<std::pair<std::string, double>> weights{};
  std::vector<AdaptRule> adapt{};
  std::optional<std::chrono::microseconds> prefetch{};
};

/// An entry of `breakers` in a rules file. Shares are fractions: 30% is 0.3.
struct BreakerRule {
  struct Range {
    double min = 0;
    double max = 0;
  };

  std::string name{};
  /// By default a half, or the nearest to that within `adapt`.
  std::optional<double> failure_rate{};
  std::chrono::microseconds window = std::chrono::seconds{10};
  std::int64_t min_calls = 20;
  std::optional<double> confidence = 0.99;  ///< Empty is `off`.
  std::optional<std::chrono::microseconds> slow_call{};
  std::chrono::microseconds open_for = std::chrono::seconds{10};
  std::optional<std::chrono::microseconds> max_open_for{};
  std::int64_t probes = 5;
  std::optional<std::chrono::microseconds> ticket_ttl{};
  std::optional<std::chrono::microseconds> ramp{};
  std::optional<Range> adapt{};
  std::vector<std::string> per{};
  std::string fallback{};  ///< As JSON.
};

/// A policy's `retry`.
struct RetryRule {
  std::int64_t attempts = 3;
  std::chrono::microseconds backoff = std::chrono::milliseconds{100};
  /// By default 10s, or `backoff` if that is longer.
  std::optional<std::chrono::microseconds> max_backoff{};
  double budget = 0.2;
};

/// An entry of `policies` in a rules file.
struct PolicyRule {
  std::string name{};
  std::vector<std::string> limits{};
  std::string breaker{};
  std::optional<RetryRule> retry{};
  Priority priority = Priority::normal;
};

/// An entry of `queues` in a rules file.
struct QueueRule {
  std::string name{};
  std::string policy{};
  std::string admit{};
  std::string deliver_to{};
  std::chrono::microseconds timeout = std::chrono::seconds{10};
  std::int64_t max_in_flight = 64;
  std::int64_t max_length = 100'000;
  std::int64_t max_bytes = std::int64_t{256} << 20U;
  std::optional<std::chrono::microseconds> max_age{};
  std::chrono::microseconds keep_done = std::chrono::hours{1};
  std::chrono::microseconds keep_dead = std::chrono::days{7};
};

struct RuleSet {
  std::vector<LimitRule> limits{};
  std::vector<PolicyRule> policies{};
  std::vector<BreakerRule> breakers{};
  std::vector<QueueRule> queues{};
};

/// Validated rules: immutable, cheap to copy and safe to share. Each way to make them throws RulesError.
class Rules {
 public:
  explicit Rules(const RuleSet& rules);
  static Rules load(const std::filesystem::path& file);
  static Rules parse(std::string_view yaml);

 private:
  friend class Engine;
  explicit Rules(std::shared_ptr<const rules::Rulebook> book);

  std::shared_ptr<const rules::Rulebook> book_;
};

}  // namespace penstock
