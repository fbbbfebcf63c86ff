#include "store/outage/last_known.hpp"

namespace penstock::store {

void LastKnown::remember(const Claim& claim, const Decision& look, Instant now) {
  std::call_once(allocated_, [this] { entries_.resize(places); });
  const double left = static_cast<double>(look.remaining) / static_cast<double>(look.limit);
  const std::scoped_lock lock{mutex_of(claim)};
  entries_[place_of(claim)] = {
      claim.key,
      look.rate,
      look.limit,
      {now, now + look.retry_after.value_or(look.reset_after), now + look.reset_after, 1 - left}};
  tags_[place_of(claim)] = tag_of(claim);
}

std::optional<LastKnown::Standing> LastKnown::find(const Claim& claim) {
  if (tags_[place_of(claim)] != tag_of(claim)) return std::nullopt;
  const std::scoped_lock lock{mutex_of(claim)};
  const Entry& entry = entries_[place_of(claim)];
  if (entry.key != claim.key || entry.rate != claim.limit->rule.rate || entry.size != claim.limit->size())
    return std::nullopt;
  return entry.standing;
}

}  // namespace penstock::store
