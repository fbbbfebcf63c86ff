#include "engine/adapt/governor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "algorithms/tally.hpp"
#include "rules/adapt.hpp"
#include "rules/limit_rule.hpp"

namespace penstock::engine {
namespace {

constexpr double no_bound = std::numeric_limits<double>::infinity();
/// A learned rate's burst is held until it has refused nobody for this long.
constexpr std::chrono::seconds pressure_lingers{2};

double in_seconds(algorithms::Micros time) { return std::chrono::duration<double>{time}.count(); }

std::int64_t least_cost(const LimitRule& rule) {
  const auto* fixed = std::get_if<std::int64_t>(&rule.cost);
  return fixed != nullptr ? *fixed : 1;
}

std::int64_t power_of_two_within(double count) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp(count, 2.0, double{algorithms::max_count}))));
}

template <class Change>
void change_times(algorithms::Follower::State& state, const Change& change) {
  for (Instant* time : {&state.heard, &state.changed, &state.wavered}) *time = change(*time);
  if (!state.calm) return;
  for (Instant* time : {&state.calm->since, &state.calm->near_edge}) *time = change(*time);
}

}  // namespace

Governor::Governor(const rules::Limit& limit) : rule_(rules::core_of(limit.rule)) {
  const double own = limit.own_size().amount();
  for (const AdaptRule& part : limit.rule.adapt) {
    algorithms::Follower follower{own, part.settle.value_or(rules::default_settle)};
    for (const AdaptStep& step : part.steps) {
      named_sizes_.push_back(rules::size_of(step, rule_));
      follower.steps.push_back({step.below.value_or(no_bound), named_sizes_.back().amount()});
    }
    if (part.steps.empty()) {
      const auto [least, most] = rules::range_of(part, rule_);
      named_sizes_.insert(named_sizes_.end(), {least, most});
      follower.target = part.target.value_or(0);
      follower.min = least.amount();
      follower.max = most.amount();
    }
    if (part.signal == rules::latency_signal) {
      range_ = {!rule_.concurrency, follower.min, follower.max};
    } else {
      followers_.push_back(std::move(follower));
      position_.parts.push_back({part.signal, {.size = own}});
    }
  }
  // Where it starts, it is as written, even if a step has that rate with another burst.
  named_sizes_.push_back(limit.own_size());
}

void Governor::adopt(const Position& position) {
  for (std::size_t i = 0; i < followers_.size(); ++i) {
    Position::Part& part = position_.parts[i];
    const auto found = std::ranges::find(position.parts, part.signal, &Position::Part::signal);
    const algorithms::Follower& follower = followers_[i];
    // One that was never heard has only the size that its rules began with.
    const bool heard = found != position.parts.end() && found->state.heard != Instant{};
    part = heard ? *found : Position::Part{part.signal, {.size = follower.own}};
    follower.bring_within_rules(part.state);
  }
  learner_.reset();
  nodes_ = 1;
  if (!range_) return;
  position_.learned = position.learned > 0 ? std::clamp(position.learned, range_->min, range_->max) : 0;
  position_.baseline = position.baseline;
  position_.held_burst = rule_.burst ? 0 : position.held_burst;
}

void Governor::go_alone(std::int64_t nodes) {
  if (nodes <= 1) return;
  learner_.reset();
  nodes_ = static_cast<double>(nodes);
  most_alone_ = learned();
}

void Governor::shift(algorithms::Micros step) {
  for (Position::Part& part : position_.parts)
    change_times(part.state, [&](Instant time) { return algorithms::shifted(time, step); });
  pressed_at_ = algorithms::shifted(pressed_at_, step);
  // Its sample would span the step.
  learner_.reset();
}

void Governor::follow(const Signals& signals, Instant now) {
  for (std::size_t i = 0; i < followers_.size(); ++i) {
    Position::Part& part = position_.parts[i];
    // Another node may have reached this position before the clock stepped back.
    change_times(part.state, [&](Instant time) { return std::min(time, now); });
    const auto found = signals.find(part.signal);
    const auto reading = found != signals.end() ? found->second.reading() : std::nullopt;
    part.sources = reading ? std::ssize(found->second.words) : 0;
    part.value = reading ? reading->value : 0;
    const algorithms::Follower& follower = followers_[i];
    // The reading answers to the size in force, which another signal may have kept far below this one's.
    if (follower.steps.empty() && reading && reading->value > follower.target)
      part.state.size = std::max(follower.min, allowed());
    follower.follow(part.state, reading, now);
  }
}

void Governor::learn(const algorithms::Traffic& traffic, Instant now) {
  if (!range_) return;
  const double most = nodes_ > 1 ? most_alone_ : range_->max;
  if (!learner_) {
    const auto share = [&](double size) {
      return range_->rate ? size / nodes_ : std::max(std::floor(size / nodes_), 1.0);
    };
    learner_.emplace(algorithms::Learner::Settings{range_->rate, share(range_->min), share(most)},
                     share(learned()), position_.baseline, now);
  }
  learner_->observe(traffic, allowed_by_signals() / nodes_, now);
  if (position_.learned > 0 || traffic.results() > 0)
    position_.learned = std::clamp(learner_->size() * nodes_, range_->min, most);
  position_.baseline = learner_->baseline();
  if (position_.learned > 0 && range_->rate && rules::is_bucket(rule_) && !rule_.burst)
    hold_burst(traffic.refused > 0, now);
}

/// An empty bucket that grows lets the difference through at once, which would swamp the service at each step
/// up. So under pressure the burst only shrinks, but for keeping about a tenth of a second's worth.
void Governor::hold_burst(bool pressed, Instant now) {
  std::int64_t& held = position_.held_burst;
  if (pressed) pressed_at_ = now;
  if (std::chrono::abs(now - pressed_at_) > pressure_lingers) {
    held = 0;
    return;
  }
  const double rate = allowed();
  const std::int64_t most = power_of_two_within(rate * in_seconds(rule_.rate.period));
  held = held == 0 ? most : std::min(std::max(held, power_of_two_within(rate / 10)), most);
}

double Governor::learned() const {
  return position_.learned > 0 ? position_.learned : named_sizes_.back().amount();
}

double Governor::allowed_by_signals() const {
  double tightest = no_bound;
  for (const Position::Part& part : position_.parts) tightest = std::min(tightest, part.state.size);
  return tightest;
}

double Governor::allowed() const { return std::min(allowed_by_signals(), range_ ? learned() : no_bound); }

rules::Size Governor::size() const {
  const bool heard =
      std::ranges::any_of(position_.parts, [](const auto& part) { return part.state.heard != Instant{}; });
  const double amount = allowed();
  rules::Size size = !heard && amount == named_sizes_.back().amount() ? named_sizes_.back() : size_at(amount);
  if (position_.held_burst > 0 && rules::counts(size.rate) && rules::is_bucket(rule_)) {
    size.burst = std::max(position_.held_burst, least_cost(rule_));
  }
  return size;
}

rules::Size Governor::size_at(double amount) const {
  const auto named = std::ranges::find(named_sizes_, amount, &rules::Size::amount);
  if (named != named_sizes_.end()) return *named;
  if (rule_.concurrency) return {.concurrency = rules::on_ladder(std::round(amount))};

  const algorithms::Micros period = rules::counts(rule_.rate) ? rule_.rate.period : std::chrono::seconds{1};
  const std::int64_t count =
      std::max(rules::on_ladder(std::round(amount * in_seconds(period))), least_cost(rule_));
  // Whole counts are too coarse for a small rate, and a bucket can have any period.
  constexpr std::int64_t finer = 10;
  constexpr std::int64_t fine_enough = 64;
  const std::int64_t finer_count = rules::on_ladder(std::round(amount * in_seconds(finer * period)));
  if (!rules::is_bucket(rule_) || count >= fine_enough || finer_count == 0 || finer_count == finer * count ||
      finer * period > algorithms::max_period) {
    return {{count, period}, rule_.burst};
  }
  return {{finer_count, finer * period}, rule_.burst.value_or(count)};
}

std::vector<Standing::Signal> Governor::signals() const {
  std::vector<Standing::Signal> signals;
  signals.reserve(position_.parts.size() + 1);
  for (const Position::Part& part : position_.parts)
    signals.push_back(
        {part.signal, part.sources > 0 ? std::optional{part.value} : std::nullopt, part.sources});
  const double latency = position_.baseline.latency;
  if (range_)
    signals.push_back(
        {std::string{rules::latency_signal}, latency > 0 ? std::optional{latency} : std::nullopt});
  return signals;
}

}  // namespace penstock::engine
