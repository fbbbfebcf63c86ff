#include "engine/retries.hpp"

namespace penstock::engine {

void Retries::add_first_attempt(rules::Name policy, Instant now) {
  const std::scoped_lock lock{mutex_};
  ledgers_[policy.id].add_first_attempt(now);
}

bool Retries::spend(rules::Name policy, algorithms::Share budget, Instant now) {
  const std::scoped_lock lock{mutex_};
  algorithms::RetryLedger& ledger = ledgers_[policy.id];
  if (!ledger.affords(budget, now)) return false;
  ledger.add_retry(now);
  return true;
}

void Retries::add_retry(rules::Name policy, Instant now) {
  const std::scoped_lock lock{mutex_};
  ledgers_[policy.id].add_retry(now);
}

}  // namespace penstock::engine
