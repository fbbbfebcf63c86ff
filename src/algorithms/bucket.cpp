#include "algorithms/bucket.hpp"

#include <numeric>

namespace penstock::algorithms {

Bucket::Bucket(BucketKind bucket_kind, Rate rate, std::int64_t size, Micros longest_wait)
    : Pace{rate.count / std::gcd(rate.count, rate.period.count()),
           rate.period.count() / std::gcd(rate.count, rate.period.count())},
      kind(bucket_kind),
      burst(size),
      max_wait(longest_wait),
      ceiling(refilled_in(rate, max_refill_time)),
      holds(burst) {
  if (kind == BucketKind::token && max_wait > Micros{0})
    holds = std::max(burst, std::min(burst + refilled_in(rate, max_wait) + 1, ceiling));
}

BucketState Bucket::convert(BucketState state, Instant now) const {
  const std::int64_t to_hide = state.holds > holds
                                   ? std::max<std::int64_t>(0, std::min(state.used, state.holds) - holds)
                                   : -std::min(state.hidden, holds - state.holds);
  if (state.credit > 0 && state.pace.step != step)
    state.credit = static_cast<std::int64_t>(Wide{state.credit} * step / state.pace.step);
  return {
      std::min(state.used - to_hide, ceiling),  state.credit, std::min(state.stamp, now), {gain, step}, holds,
      std::min(state.hidden + to_hide, ceiling)};
}

std::int64_t refilled_in(Rate rate, Micros time) {
  const Wide units = Wide{rate.count} * time.count() / rate.period.count();
  return static_cast<std::int64_t>(std::min<Wide>(units, max_used));
}

}  // namespace penstock::algorithms
