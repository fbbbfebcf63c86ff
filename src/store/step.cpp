#include "store/step.hpp"

#include <algorithm>

namespace penstock::store {
namespace {

using algorithms::Micros;
using std::chrono::milliseconds;

constexpr Micros never = Micros::max();
constexpr milliseconds retry_when_unavailable{1000};

milliseconds rounded_up(Micros time) { return std::chrono::ceil<milliseconds>(time); }

template <class Use>
auto with_meter(const rules::Limit& limit, Counter counter, Instant now, Use use) {
  if (const auto* bucket = std::get_if<algorithms::Bucket>(&limit.settings)) {
    return use(algorithms::BucketMeter{*bucket, *std::get<algorithms::BucketState*>(counter), now});
  }
  return use(algorithms::WindowMeter{std::get<algorithms::Window>(limit.settings),
                                     *std::get<algorithms::Ledger*>(counter), now});
}

template <class Meter>
void describe(Decision& decision, const rules::Limit& limit, const Meter& meter) {
  decision.by = limit.name.text;
  decision.rate = limit.rule.rate;
  decision.limit = meter.size();
  decision.remaining = meter.remaining();
  decision.reset_after = rounded_up(meter.reset_after());
}

/// Makes the decision a refusal by this claim, if it takes longer to clear than `longest` so far.
template <class Meter>
void judge(const Claim& claim, const Meter& meter, Micros& longest, Decision& decision) {
  const Micros retry_after = claim.need > meter.size() ? never : meter.retry_after(claim.need);
  if (retry_after <= longest) return;
  longest = retry_after;
  decision.allowed = false;
  decision.reason = retry_after == never && meter.size() > 0 ? Reason::too_large : Reason::limited;
  decision.retry_after = retry_after == never ? std::nullopt : std::optional{rounded_up(retry_after)};
  describe(decision, *claim.limit, meter);
}

template <class Meter>
void apply(Action action, const Claim& claim, Meter& meter, Decision& decision) {
  if (claim.units > 0) {
    if (action == Action::take) decision.wait = std::max(decision.wait, rounded_up(meter.wait(claim.units)));
    if (action == Action::refund) {
      meter.give_back(claim.units);
    } else {
      meter.add(claim.units);
    }
  }
  if (decision.by.empty() || meter.remaining() < decision.remaining) describe(decision, *claim.limit, meter);
}

}  // namespace

Decision step(Action action, std::span<const Claim> claims, const PerClaim<Counter>& counters, Instant now) {
  Decision decision;
  Micros longest{0};
  for (std::size_t i = 0; i < claims.size() && action == Action::take; ++i) {
    with_meter(*claims[i].limit, counters[i], now,
               [&](auto meter) { judge(claims[i], meter, longest, decision); });
  }
  for (std::size_t i = 0; i < claims.size() && decision.allowed; ++i) {
    with_meter(*claims[i].limit, counters[i], now,
               [&](auto meter) { apply(action, claims[i], meter, decision); });
  }
  return decision;
}

Instant drop_time(const rules::Limit& limit, Counter counter, Instant now) {
  const Micros left = with_meter(limit, counter, now, [](auto meter) { return meter.reset_after(); });
  // Redis keeps a key through the millisecond in which it expires.
  return left == Micros{0} ? Instant::min() : std::chrono::ceil<milliseconds>(now + left) + milliseconds{1};
}

Decision unavailable() {
  return {.allowed = false,
          .reason = Reason::unavailable,
          .degraded = true,
          .retry_after = retry_when_unavailable};
}

}  // namespace penstock::store
