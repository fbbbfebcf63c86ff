#include "replay/tally.hpp"

#include <algorithm>

namespace penstock::replay {

void Tally::add(Instant time, const BreakerChange& change) {
  if (change.to != BreakerPhase::open) return;
  ++breaker_openings;
  if (first_openings.size() < openings_kept) first_openings.push_back({time, change});
}

void Tally::add(Instant time, const store::Plan& plan, const Decision& decision) {
  if (requests() == 0) first = time;
  last = time;
  timeline.add(time, !decision.allowed);
  if (decision.degraded) ++degraded;
  if (decision.allowed) {
    ++allowed;
    if (decision.wait.count() > 0) ++delayed;
    longest_wait = std::max(longest_wait, decision.wait);
    return;
  }

  ++refused;
  auto refuser = std::ranges::find_if(refusers, [&](const Refuser& known) {
    return known.limit == decision.by && known.reason == decision.reason;
  });
  if (refuser == refusers.end()) refuser = refusers.insert(refuser, {decision.by, decision.reason});
  ++refuser->refused;

  for (std::size_t i = 0; i < plan.claims().size(); ++i) {
    const store::Claim& claim = plan.claims()[i];
    if (!claim.limit->per.empty() && claim.limit->name.text == decision.by)
      keys.add(claim, plan.values(i), time);
  }
}

}  // namespace penstock::replay
