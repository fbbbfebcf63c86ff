#include "algorithms/bucket.hpp"

#include <numeric>

namespace penstock::algorithms {

Bucket::Bucket(BucketKind bucket_kind, Rate rate, std::int64_t size, Micros longest_wait)
    : kind(bucket_kind),
      burst(size),
      max_wait(longest_wait),
      gain(rate.count / std::gcd(rate.count, rate.period.count())),
      step(rate.period.count() / std::gcd(rate.count, rate.period.count())),
      ceiling(refilled_in(rate, max_refill_time)) {}

std::int64_t refilled_in(Rate rate, Micros time) {
  const Wide units = Wide{rate.count} * time.count() / rate.period.count();
  return static_cast<std::int64_t>(std::min<Wide>(units, max_used));
}

BucketState BucketMeter::refill(const Bucket& bucket, const BucketState& state, Instant now) {
  const BucketState full{.step = bucket.step, .stamp = now};
  if (state.used == 0) return full;

  const Instant stamp = std::max(now, state.stamp);
  Wide credit = state.step == bucket.step ? state.credit : Wide{state.credit} * bucket.step / state.step;
  credit += Wide{(stamp - state.stamp).count()} * bucket.gain;

  const std::int64_t used = std::min(state.used, bucket.ceiling);
  if (credit >= Wide{used} * bucket.step) return full;
  const auto regained = static_cast<std::int64_t>(credit < bucket.step ? 0 : credit / bucket.step);
  return {.used = used - regained,
          .credit = static_cast<std::int64_t>(credit - (Wide{regained} * bucket.step)),
          .step = bucket.step,
          .stamp = stamp};
}

}  // namespace penstock::algorithms
