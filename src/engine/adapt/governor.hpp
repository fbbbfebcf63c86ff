#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "algorithms/learning/learner.hpp"
#include "engine/adapt/format.hpp"
#include "engine/adapt/standing.hpp"
#include "rules/limit.hpp"

namespace penstock::engine {

/// Works out one limit's size from its signals and its traffic. It knows nothing of the board.
class Governor {
 public:
  explicit Governor(const rules::Limit& limit);

  /// Goes on from a position that another node reached, or other rules. What it lacks starts afresh.
  void adopt(const Position& position);
  /// From now until the next adopt, the traffic that it is told of is that of one node among so many. Nodes
  /// that cannot dip together cannot see the baseline, so it never learns its way above the present size.
  void go_alone(std::int64_t nodes);
  /// The clock has stepped.
  void shift(algorithms::Micros step);

  void follow(const Signals& signals, Instant now);
  void learn(const algorithms::Traffic& traffic, Instant now);

  [[nodiscard]] const LimitRule& rule() const { return rule_; }
  [[nodiscard]] bool learns() const { return range_.has_value(); }
  [[nodiscard]] const Position& position() const { return position_; }
  /// The tightest that any of its signals allows.
  [[nodiscard]] rules::Size size() const;
  [[nodiscard]] std::vector<Standing::Signal> signals() const;

 private:
  [[nodiscard]] double learned() const;
  [[nodiscard]] double allowed_by_signals() const;
  /// By its signals and by what it has learned.
  [[nodiscard]] double allowed() const;
  [[nodiscard]] rules::Size size_at(double amount) const;
  void hold_burst(bool pressed, Instant now);

  LimitRule rule_;
  /// Those that the rule names, which are kept exactly as written. The last is its own.
  std::vector<rules::Size> named_sizes_;
  std::vector<algorithms::Follower> followers_;  ///< They match the position's parts.
  Position position_;

  std::optional<algorithms::Learner::Settings> range_;
  std::optional<algorithms::Learner> learner_;
  double nodes_ = 1;
  double most_alone_ = 0;
  Instant pressed_at_{};
};

}  // namespace penstock::engine
