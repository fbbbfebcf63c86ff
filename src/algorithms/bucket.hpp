// Token and leaky buckets.
//
// A bucket regains `gain` units every `step` microseconds, its rate in lowest terms. Its level is
// used - credit/step, and a microsecond adds `gain` to the credit, so refilling is whole-number arithmetic
// and never drifts.
//
// A bucket that shrinks is left empty at worst: the use that no longer fits is hidden, and only what charges
// added beyond the old size stays as debt. Hidden use comes back if the bucket grows again, and otherwise
// refills last. Were it dropped, a key that is asked under two sizes in turn would be refilled each time.
//
// store/redis/script/bucket.lua holds the twin of the decisions made here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <penstock/rate.hpp>

#include "algorithms/units.hpp"

namespace penstock::algorithms {

enum class BucketKind : std::uint8_t {
  token,  ///< A request waits only for the units that the bucket lacks.
  leaky,  ///< A request waits for all the units ahead of it.
};

/// A rate in lowest terms.
struct Pace {
  /// Until a level with this credit has fallen past `units` whole units.
  [[nodiscard]] Micros drain_time(std::int64_t units, std::int64_t credit) const {
    if (units <= 0) return Micros{0};
    const Wide ticks = (Wide{units} * step) - credit;
    // Most rates divide their period evenly, and a wide division is the slowest thing here.
    return Micros{static_cast<std::int64_t>(gain == 1 ? ticks : (ticks + gain - 1) / gain)};
  }

  std::int64_t gain;
  std::int64_t step;

  friend bool operator==(const Pace&, const Pace&) = default;
};

struct BucketState;

struct Bucket : Pace {
  /// The rate is above zero, and `size` is at most refilled_in(rate, max_refill_time).
  Bucket(BucketKind bucket_kind, Rate rate, std::int64_t size, Micros longest_wait);

  /// The state as this bucket would have written it, at its own stamp or at `now` if that is earlier.
  [[nodiscard]] BucketState convert(BucketState state, Instant now) const;

  BucketKind kind;
  std::int64_t burst;
  Micros max_wait;
  std::int64_t ceiling;  ///< The deepest debt, which keeps every time within max_refill_time.
  std::int64_t holds;    ///< The most that checks alone can put in use, waiting ones included.

  friend bool operator==(const Bucket&, const Bucket&) = default;
};

/// Whole units that `rate` regains in `time`, at most max_used.
std::int64_t refilled_in(Rate rate, Micros time);

/// The default is a full bucket.
struct BucketState {
  std::int64_t used = 0;    ///< Rounded up.
  std::int64_t credit = 0;  ///< Progress towards the next unit, in [0, pace.step).
  Instant stamp{};
  // These two are those of the bucket that wrote the state.
  Pace pace{1, 1};
  std::int64_t holds = 0;
  std::int64_t hidden = 0;

  friend bool operator==(const BucketState&, const BucketState&) = default;
};

/// A bucket's state as seen at `now`. Only add and give_back change its level. A state that another size or a
/// later clock wrote is converted as soon as it is seen, so that a wait promised from it holds.
class BucketMeter {
 public:
  BucketMeter(const Bucket& bucket, BucketState& state, Instant now)
      : bucket_(&bucket), state_(&state), now_(now) {
    if (state.used == 0 && state.hidden == 0) return;
    if (state.pace == bucket && state.holds == bucket.holds && state.stamp <= now) {
      refill(state);
    } else {
      const BucketState converted = bucket.convert(state, now);
      refill(converted);
      if (used_ > 0 || hidden_ > 0) state = converted;
    }
  }

  [[nodiscard]] std::int64_t used() const { return used_; }
  [[nodiscard]] std::int64_t credit() const { return credit_; }
  [[nodiscard]] std::int64_t size() const { return bucket_->burst; }
  [[nodiscard]] std::int64_t remaining() const { return std::max<std::int64_t>(0, size() - used_); }
  [[nodiscard]] Micros reset_after() const { return drain_time(used_); }
  /// Until what a request may take grows, if it must leave `kept`.
  [[nodiscard]] Micros refill_after(std::int64_t kept) const {
    return drain_time(std::min(used_, std::max<std::int64_t>(1, used_ + kept + 1 - size())));
  }

  /// Until `need` units would be admitted, were `kept` more in use; zero if they would be now. Together they
  /// are at most size().
  [[nodiscard]] Micros retry_after(std::int64_t need, std::int64_t kept) const {
    if (bucket_->kind == BucketKind::token && used_ + kept + need <= size()) return Micros{0};
    const std::int64_t hard_limit = bucket_->kind == BucketKind::leaky ? size() : bucket_->ceiling;
    const Micros until_turn = drain_time(ahead_of(need) + kept);
    return std::max(drain_time(used_ + kept + need - hard_limit), until_turn - bucket_->max_wait);
  }

  /// Until the turn of a request for `need` units that is admitted now.
  [[nodiscard]] Micros wait(std::int64_t need) const { return drain_time(ahead_of(need)); }

  void add(std::int64_t units) {
    used_ = std::min(used_ + units, bucket_->ceiling);
    save();
  }

  void give_back(std::int64_t units) {
    used_ -= units;
    if (used_ <= 0) used_ = credit_ = hidden_ = 0;
    save();
  }

 private:
  [[nodiscard]] std::int64_t ahead_of(std::int64_t need) const {
    return bucket_->kind == BucketKind::leaky ? used_ : used_ + need - size();
  }

  void refill(const BucketState& state) {
    const std::int64_t step = bucket_->step;
    const Wide credit = state.credit + (Wide{(now_ - state.stamp).count()} * bucket_->gain);
    if (credit >= Wide{state.used + state.hidden} * step) return;
    const auto regained = static_cast<std::int64_t>(credit < step ? 0 : credit / step);
    if (regained >= state.used) {
      hidden_ = state.used + state.hidden - regained;
      return;
    }
    used_ = state.used - regained;
    credit_ = static_cast<std::int64_t>(credit - (Wide{regained} * step));
    hidden_ = state.hidden;
  }

  void save() { *state_ = {used_, credit_, now_, {bucket_->gain, bucket_->step}, bucket_->holds, hidden_}; }

  [[nodiscard]] Micros drain_time(std::int64_t units) const { return bucket_->drain_time(units, credit_); }

  const Bucket* bucket_;
  BucketState* state_;
  Instant now_;
  std::int64_t used_ = 0;
  std::int64_t credit_ = 0;
  std::int64_t hidden_ = 0;
};

}  // namespace penstock::algorithms
