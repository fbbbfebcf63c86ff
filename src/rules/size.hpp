#pragma once

#include <cstdint>
#include <optional>
#include <penstock/rate.hpp>
#include <string>
#include <utility>

namespace penstock::rules {

/// The settings of a limit that can move while its counters stay.
struct Size {
  /// Per second for a rate.
  [[nodiscard]] double amount() const;
  /// What a rate limit admits at once.
  [[nodiscard]] std::int64_t held() const { return burst.value_or(rate.count); }
  /// `factor` times as much, burst included. It is on the ladder, and is zero only if this is.
  [[nodiscard]] Size scaled(double factor) const;

  Rate rate{};                          ///< Zero for a concurrency limit.
  std::optional<std::int64_t> burst{};  ///< Empty follows the rate.
  std::optional<std::int64_t> concurrency{};

  friend bool operator==(const Size&, const Size&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Size& size) {
    return Hash::combine(std::move(state), size.rate.count, size.rate.period.count(), size.burst.value_or(0),
                         size.concurrency.value_or(0));
  }
};

/// As in `5/s` or `10 at once`.
std::string size_text(const Size& size);

/// Rounds down, by under 2%, to a count from 0 to 10^12 that has at most seven significant bits. A limit
/// keeps every size that it has had, so one that moves smoothly must keep to these.
std::int64_t on_ladder(double count);

}  // namespace penstock::rules
