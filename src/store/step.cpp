#include "store/step.hpp"

#include <algorithm>

namespace penstock::store {
namespace {

using algorithms::Micros;
using std::chrono::milliseconds;

constexpr Micros never = Micros::max();
constexpr milliseconds retry_when_unavailable{1000};

milliseconds rounded_up(Micros time) { return std::chrono::ceil<milliseconds>(time); }

using AnyMeter = std::variant<algorithms::BucketMeter, algorithms::WindowMeter>;

void open(const rules::Limit& limit, const Counter& counter, Instant now, PerClaim<AnyMeter>& meters) {
  if (const auto* bucket = std::get_if<algorithms::Bucket>(&limit.settings)) {
    meters.emplace_back(std::in_place_index<0>, *bucket, *std::get<0>(counter.state), now);
  } else {
    meters.emplace_back(std::in_place_index<1>, std::get<algorithms::Window>(limit.settings),
                        *std::get<1>(counter.state), now);
  }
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
  decision.reason = retry_after == never ? Reason::too_large : Reason::limited;
  decision.retry_after = retry_after == never ? std::nullopt : std::optional{rounded_up(retry_after)};
  describe(decision, *claim.limit, meter);
}

template <class Meter>
void apply(Action action, const Claim& claim, Meter& meter, Decision& decision) {
  if (action == Action::take) decision.wait = std::max(decision.wait, rounded_up(meter.wait(claim.units)));
  if (action == Action::refund) {
    meter.give_back(claim.units);
  } else {
    meter.add(claim.units);
  }
}

/// Redis keeps a key through the millisecond in which it expires.
Instant drop_time(Instant now, Micros until_full) {
  return until_full == Micros{0} ? Instant::min()
                                 : std::chrono::ceil<milliseconds>(now + until_full) + milliseconds{1};
}

}  // namespace

Decision step(Action action, std::span<const Claim> claims, const PerClaim<Counter>& counters, Instant now) {
  PerClaim<AnyMeter> meters;
  for (std::size_t i = 0; i < claims.size(); ++i) open(*claims[i].limit, counters[i], now, meters);

  Decision decision;
  Micros longest{0};
  for (std::size_t i = 0; i < claims.size() && action == Action::take; ++i) {
    std::visit([&](const auto& meter) { judge(claims[i], meter, longest, decision); }, meters[i]);
  }
  for (std::size_t i = 0; i < claims.size() && decision.allowed; ++i) {
    const auto settle = [&](auto& meter) {
      if (claims[i].units > 0) {
        apply(action, claims[i], meter, decision);
        if (counters[i].drop_at != nullptr) *counters[i].drop_at = drop_time(now, meter.reset_after());
      }
      if (i == 0 || meter.remaining() < decision.remaining) describe(decision, *claims[i].limit, meter);
    };
    std::visit(settle, meters[i]);
  }
  return decision;
}

std::optional<Decision> foregone(const Plan& plan) {
  if (plan.claims().empty()) return Decision{};
  for (const Claim& claim : plan.claims()) {
    if (!claim.limit->closed()) continue;
    return Decision{.allowed = false,
                    .reason = Reason::limited,
                    .by = claim.limit->name.text,
                    .rate = claim.limit->rule.rate,
                    .retry_after = std::nullopt};
  }
  return std::nullopt;
}

Decision unavailable() {
  return {.allowed = false,
          .reason = Reason::unavailable,
          .degraded = true,
          .retry_after = retry_when_unavailable};
}

}  // namespace penstock::store
