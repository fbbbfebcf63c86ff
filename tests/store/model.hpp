// What the documentation says of limits, written as plainly as it can be and sharing no code with them.
// It keeps every admission, never reduces a fraction, and finds each time by searching for it.
#pragma once

#include <cstdint>
#include <penstock/decision.hpp>
#include <penstock/rules.hpp>
#include <utility>
#include <vector>

#include "store/plan.hpp"

namespace penstock::tests {

/// One counter, on a clock that does not step back. Times are microseconds.
class ModelCounter {
 public:
  explicit ModelCounter(LimitRule rule) : rule_(std::move(rule)) {}

  /// The decision on a request to all of `counters`.
  static Decision decide(const std::vector<ModelCounter*>& counters, store::Action action, std::int64_t cost,
                         std::int64_t now);

 private:
  __extension__ using Exact = __int128;
  struct Admission {
    std::int64_t time;
    std::int64_t units;
  };

  [[nodiscard]] bool is_bucket() const;
  [[nodiscard]] std::int64_t size() const { return rule_.burst.value_or(rule_.rate.count); }
  /// Units, times the period.
  [[nodiscard]] Exact scaled(std::int64_t units) const { return Exact{units} * rule_.rate.period.count(); }
  [[nodiscard]] Exact deepest_debt() const;
  [[nodiscard]] bool counts(const Admission& admission, std::int64_t time) const;
  [[nodiscard]] Exact used(std::int64_t time) const;
  [[nodiscard]] bool turn_has_come(std::int64_t cost, std::int64_t time) const;
  [[nodiscard]] bool admits(std::int64_t cost, std::int64_t time) const;
  void add(std::int64_t units, std::int64_t now);
  void give_back(std::int64_t units, std::int64_t now);
  void describe(Decision& decision, std::int64_t now) const;

  LimitRule rule_;
  Exact level_ = 0;
  std::int64_t level_time_ = 0;
  std::vector<Admission> admissions_;
};

}  // namespace penstock::tests
