// What one claim does to a decision and to its counter, whatever the algorithm that meters it.
#pragma once

#include <algorithm>
#include <chrono>

#include "store/step.hpp"

namespace penstock::store {

inline std::chrono::milliseconds rounded_up(algorithms::Micros time) {
  return std::chrono::ceil<std::chrono::milliseconds>(time);
}

template <class Meter>
std::int64_t left_for(const Claim& claim, const Meter& meter) {
  return std::max<std::int64_t>(0, meter.remaining() - claim.kept);
}

template <class Meter>
void describe(Decision& decision, const Claim& claim, const Meter& meter) {
  decision.by = claim.limit->name.text;
  decision.rate = claim.limit->rule.rate;
  decision.limit = meter.size();
  decision.remaining = left_for(claim, meter);
  decision.reset_after = rounded_up(meter.reset_after());
  decision.refill_after = rounded_up(meter.refill_after(claim.kept));
}

/// Makes the decision a refusal by this claim, if it takes longer to clear than `longest` so far.
template <class Meter>
void judge(const Claim& claim, const Meter& meter, algorithms::Micros& longest, Decision& decision) {
  constexpr auto never = algorithms::Micros::max();
  const algorithms::Micros retry_after =
      claim.need + claim.kept > meter.size() ? never : meter.retry_after(claim.need, claim.kept);
  if (retry_after <= longest) return;
  longest = retry_after;
  decision.allowed = false;
  decision.reason = retry_after == never ? Reason::too_large : refusal_by(*claim.limit);
  decision.retry_after = retry_after == never ? std::nullopt : std::optional{rounded_up(retry_after)};
  describe(decision, claim, meter);
}

template <class Meter>
void spend(Action action, const Claim& claim, Meter& meter, Decision& decision) {
  if (action == Action::take) decision.wait = std::max(decision.wait, rounded_up(meter.wait(claim.units)));
  if (action == Action::refund) {
    meter.give_back(claim.units);
  } else {
    meter.add(claim.units);
  }
}

/// `step`, for one claim on one bucket, without its lists.
inline Decision step_one_bucket(Action action, const Claim& claim, algorithms::BucketState& state,
                                Instant now) {
  algorithms::BucketMeter meter{*claim.limit->bucket(), state, now};
  Decision decision;
  if (algorithms::Micros longest{0}; action == Action::take) judge(claim, meter, longest, decision);
  if (!decision.allowed) return decision;
  if (claim.units > 0) spend(action, claim, meter, decision);
  describe(decision, claim, meter);
  return decision;
}

}  // namespace penstock::store
