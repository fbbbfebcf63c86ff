#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <memory>
#include <penstock/rules.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "algorithms/ban.hpp"
#include "algorithms/bucket.hpp"
#include "algorithms/fairness.hpp"
#include "algorithms/slots.hpp"
#include "algorithms/window.hpp"
#include "rules/checks.hpp"
#include "rules/matcher.hpp"
#include "rules/name.hpp"
#include "rules/size.hpp"

namespace penstock::rules {

class Overrides;

constexpr std::array<std::pair<std::string_view, Algorithm>, 5> algorithm_names{{
    {"token-bucket", Algorithm::token_bucket},
    {"leaky-bucket", Algorithm::leaky_bucket},
    {"fixed-window", Algorithm::fixed_window},
    {"sliding-log", Algorithm::sliding_log},
    {"sliding-window", Algorithm::sliding_window},
}};

/// In the order of Priority.
constexpr std::array<std::pair<std::string_view, Priority>, 3> priority_names{{
    {"low", Priority::low},
    {"normal", Priority::normal},
    {"critical", Priority::critical},
}};

/// Keeps the period of a share within range.
constexpr std::int64_t max_nodes = 10'000;

std::string_view to_string(Algorithm algorithm);
inline std::string_view to_string(Priority priority) {
  return priority_names[static_cast<std::size_t>(priority)].first;
}

std::vector<std::string> sorted(std::vector<std::string> names);

/// A validated limit, in the form that decisions need. Those derived from one, such as its other sizes, have
/// only what a store needs.
struct Limit {
  /// Throws InvalidRule.
  explicit Limit(LimitRule source);
  Limit(Limit&& other) noexcept;
  ~Limit();
  /// A concurrency limit whose slots are a breaker's probes.
  static Limit probes(LimitRule source);
  /// Stands in for the limit whose slot a ticket holds, which this node's rules need not have.
  static const Limit& of_ticket(bool probe);

  /// One node's part of it, on the same counters. It is neither unlimited nor closed.
  [[nodiscard]] Limit share(std::int64_t nodes) const;
  /// The same limit at another size, which is brought within what its algorithm can hold. It has the same
  /// counters, unless it is a window with another period. It lives as long as this one. Thread-safe.
  [[nodiscard]] const Limit& resized(const Size& size) const;
  [[nodiscard]] Size own_size() const { return {rule.rate, rule.burst, rule.concurrency}; }

  /// The most that one request can take.
  [[nodiscard]] std::int64_t size() const {
    return rule.concurrency.value_or(rule.burst.value_or(rule.rate.count));
  }
  /// What a request must leave for higher priorities.
  [[nodiscard]] std::int64_t kept_from(Priority priority) const {
    return kept_[static_cast<std::size_t>(priority)];
  }
  /// The lowest priority that may take as much as this one.
  [[nodiscard]] Priority class_of(Priority priority) const;
  /// The units that a request of this priority may take and those of a lower class may not.
  [[nodiscard]] std::int64_t band_of(Priority priority) const;
  [[nodiscard]] std::int64_t weight_of(std::string_view tenant) const;

  [[nodiscard]] bool unlimited() const { return rule.rate == Rate::unlimited(); }
  [[nodiscard]] bool closed() const { return size() == 0; }
  /// Null unless it is one.
  [[nodiscard]] const algorithms::Bucket* bucket() const {
    return std::get_if<algorithms::Bucket>(&settings);
  }
  /// Null for a rate limit.
  [[nodiscard]] const algorithms::Slots* slots() const { return std::get_if<algorithms::Slots>(&settings); }
  [[nodiscard]] bool is_probes() const { return slots() != nullptr && slots()->are_probes; }
  /// Whether it is a `ban` or a part of `fairness`.
  [[nodiscard]] bool is_guard() const { return settings.index() > 2; }
  /// How long it can have a request wait, at this size or that of an override.
  [[nodiscard]] algorithms::Micros longest_wait() const;
  [[nodiscard]] bool waits() const { return longest_wait().count() > 0; }

  LimitRule rule;
  Name name;
  /// Unused when unlimited or closed.
  std::variant<algorithms::Bucket, algorithms::Window, algorithms::Slots, algorithms::Ban,
               algorithms::Fairness>
      settings;
  std::vector<std::string> per;  ///< Sorted, so that their order in the rule does not matter.
  std::vector<Matcher> when;
  /// The attributes that `when` and the overrides test.
  std::vector<std::string> tested;
  /// What must stay the same for stored state to keep its meaning. Stored keys are derived from it.
  std::string signature;
  /// Stands for `signature` within this process.
  std::uint64_t signature_id;
  /// No other Limit in this process has had the same.
  std::uint64_t serial;
  /// `on_store_error`, with `automatic` resolved for this size.
  OnStoreError outage_mode;
  /// Units that are there only to tell "just spent" from "overspent", as Envoy's counting must. Every share
  /// has them whole.
  std::int64_t spare = 0;
  /// It has no overrides, adapt, shadow or guards.
  bool plain = true;
  /// If it waits: the same limit, on the same counters, for a request that cannot.
  std::unique_ptr<const Limit> without_wait;
  std::unique_ptr<const Overrides> overrides;

  // Guards are further counters that a store consults along with this limit's own.
  std::unique_ptr<const Limit> ban;
  /// For `fair_by`: the marks that tenants share, and a tenant's own.
  std::array<std::unique_ptr<const Limit>, 2> fairness;

 private:
  struct Derived {};
  struct Sizes;

  Limit(Derived /*unchecked*/, LimitRule source);
  [[nodiscard]] std::unique_ptr<const Limit> guard(std::string_view role, decltype(settings) kind) const;

  std::array<std::int64_t, 3> kept_{};
  absl::flat_hash_map<std::string, std::int64_t> weights_;
  std::unique_ptr<Sizes> sizes_;
};

}  // namespace penstock::rules
