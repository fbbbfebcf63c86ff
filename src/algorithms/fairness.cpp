#include "algorithms/fairness.hpp"

#include <algorithm>

namespace penstock::algorithms {
namespace {

constexpr Micros time_between_floors = std::chrono::seconds{1};
constexpr Micros least_life_of_marks = std::chrono::seconds{10};
/// Requests that a tenant can save up however slowly the top rises. With random arrivals at just its share,
/// it then loses about one in thirteen.
constexpr double spare_requests = 6;

constexpr double left_by_the_leader = 0.5;
constexpr double left_by_a_lone_tenant = 0.05;
/// Less than the leader leaves, so that those just behind it go first.
constexpr double most_left_by_others = 0.4;

/// Marks that were turned later than now are from before a step back of the clock.
bool are_current(const Marks& shared, Instant now) { return shared.expires > now && shared.turned <= now; }

}  // namespace

Micros life_of_marks(const Bucket& bucket) {
  const Wide two_refills = 2 * Wide{bucket.burst} * bucket.step / bucket.gain;
  return std::max(least_life_of_marks,
                  Micros{static_cast<std::int64_t>(std::min<Wide>(two_refills, max_period.count()))});
}

Turn::Turn(Marks& shared, Marks& own, std::int64_t units, std::int64_t weight, Instant now)
    : shared_(&shared),
      own_(&own),
      seen_(are_current(shared, now) ? shared : Marks{}),
      units_(static_cast<double>(units)),
      now_(now) {
  if (now >= seen_.turned + time_between_floors) {
    seen_.floor = now >= seen_.turned + 2 * time_between_floors ? seen_.top : seen_.next_floor;
    seen_.next_floor = seen_.top;
    seen_.turned = now;
  }
  const double stride = units_ * unit_weight / static_cast<double>(weight);
  base_ = seen_.floor - spare_requests * stride;
  start_ = own.expires > now ? std::max(std::min(own.top, seen_.top), base_) : base_;
  // The first to come is behind nobody.
  if (!are_current(shared, now)) start_ = 0;
  finish_ = start_ + stride;
}

/// A mark can be so large that a stride is lost in it.
bool Turn::leads() const { return finish_ > seen_.top || base_ >= seen_.top; }

std::int64_t Turn::must_leave(std::int64_t band) const {
  const auto whole = static_cast<double>(band);
  if (!leads())
    return static_cast<std::int64_t>(whole * (most_left_by_others * (start_ - base_) / (seen_.top - base_)));
  const double in_a_contest = whole * left_by_the_leader;
  return static_cast<std::int64_t>(
      now_ < seen_.contested_until ? in_a_contest
                                   : std::min(std::max(whole * left_by_a_lone_tenant, units_), in_a_contest));
}

void Turn::take(Micros life) {
  if (!leads()) seen_.contested_until = now_ + life;
  seen_.top = std::max(seen_.top, finish_);
  seen_.expires = std::max(seen_.expires, now_ + life);
  *shared_ = seen_;
  *own_ = {.top = finish_, .expires = now_ + life};
}

}  // namespace penstock::algorithms
