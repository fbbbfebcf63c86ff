#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <penstock/rate.hpp>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace penstock {

namespace rules {
class Rulebook;
}

enum class Algorithm : std::uint8_t { token_bucket, leaky_bucket, fixed_window, sliding_log, sliding_window };
enum class WindowStart : std::uint8_t { epoch, first_request };

/// Holds when the attribute matches any of the values, globs or CIDR ranges.
struct Condition {
  std::string attribute{};
  std::vector<std::string> any_of{};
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
};

/// An entry of `policies` in a rules file.
struct PolicyRule {
  std::string name{};
  std::vector<std::string> limits{};
};

struct RuleSet {
  std::vector<LimitRule> limits{};
  std::vector<PolicyRule> policies{};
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
