#include "algorithms/retry.hpp"

#include <algorithm>

namespace penstock::algorithms {
namespace {

constexpr Micros span = std::chrono::seconds{10};
constexpr std::int64_t slices = 10;
constexpr std::int64_t max_doublings = 40;

}  // namespace

Micros Retry::pause(std::int64_t attempt, std::uint64_t chance) const {
  const Wide doubled = Wide{backoff.count()} << std::min(attempt - 1, max_doublings);
  const auto ceiling = static_cast<std::uint64_t>(std::min<Wide>(doubled, max_backoff.count()));
  return Micros{ceiling - chance % (ceiling / 2 + 1)};
}

void RetryLedger::add_first_attempt(Instant now) { first_attempts_.add({1}, now, span, slices); }

void RetryLedger::add_retry(Instant now) { retries_.add({1}, now, span, slices); }

bool RetryLedger::affords(Share budget, Instant now) const {
  return Wide{retries_.total(now, span).calls + 1} * Share::whole <=
         Wide{first_attempts_.total(now, span).calls} * budget.millionths;
}

}  // namespace penstock::algorithms
