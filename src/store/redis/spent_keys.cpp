#include "store/redis/spent_keys.hpp"

#include <algorithm>
#include <utility>

namespace penstock::store {

SpentKeys::SpentKeys(std::function<Steady::time_point()> clock)
    : clock_(std::move(clock)), tags_(slots), entries_(slots) {}

std::optional<Decision> SpentKeys::refusal(const Demand& take) {
  // With a key missing, the answer could name the wrong limit or too early a retry.
  const auto tagged = [&](const Claim& claim) {
    return tags_[slot_of(claim.key)].key.load(std::memory_order_relaxed) == tag_of(claim.key);
  };
  if (!std::ranges::all_of(take.claims, tagged)) return std::nullopt;

  const Steady::time_point local_now = now();
  Instant redis_now = Instant::min();
  Instant exact_until = Instant::max();
  PerClaim<Snapshot> snapshots;
  PerClaim<Counter> counters;
  for (const Claim& claim : take.claims) {
    Entry& entry = entries_[slot_of(claim.key)];
    const std::scoped_lock lock{entry.mutex};
    if (!tagged(claim) || entry.key != claim.key) return std::nullopt;
    // Counted from when the call left, the age errs on the long side, and so never refuses by mistake.
    const auto age = std::chrono::ceil<algorithms::Micros>(local_now - entry.reading.sent);
    if (age >= memory || entry.limit_serial != claim.limit->serial) {
      tags_[slot_of(claim.key)].key = 0;
      return std::nullopt;
    }
    redis_now = std::max(redis_now, entry.reading.ran + age);
    exact_until = std::min(exact_until, entry.snapshot.exact_until());
    counters.push_back(snapshots.emplace_back(entry.snapshot).counter());
  }

  Decision decision = step(take, counters, redis_now);
  // Until a key is banned, Redis must count each refusal.
  const auto counts_refusals = [](const Claim& claim) {
    return std::holds_alternative<algorithms::Ban>(claim.limit->settings);
  };
  if (decision.reason != Reason::banned && std::ranges::any_of(take.claims, counts_refusals))
    return std::nullopt;
  const auto looks_ahead =
      std::max(decision.retry_after.value_or(std::chrono::milliseconds{1}), decision.refill_after);
  // Less a millisecond, as retry_after was rounded up.
  if (decision.allowed || redis_now + looks_ahead - std::chrono::milliseconds{1} >= exact_until)
    return std::nullopt;
  return decision;
}

void SpentKeys::remember(const Fingerprint& key, const rules::Limit& limit, std::uint32_t epoch,
                         const Snapshot& snapshot, Reading reading) {
  Tag& tag = tags_[slot_of(key)];
  Entry& entry = entries_[slot_of(key)];
  const std::scoped_lock lock{entry.mutex};
  if (tag.epoch != epoch) return;
  entry.key = key;
  entry.limit_serial = limit.serial;
  entry.reading = reading;
  entry.snapshot = snapshot;
  tag.key = tag_of(key);
}

void SpentKeys::outdate(const Fingerprint& key) {
  Tag& tag = tags_[slot_of(key)];
  if (tag.key.load(std::memory_order_relaxed) == tag_of(key)) tag.key = 0;
}

void SpentKeys::forget(const Fingerprint& key) {
  const std::scoped_lock lock{entries_[slot_of(key)].mutex};
  ++tags_[slot_of(key)].epoch;
  outdate(key);
}

}  // namespace penstock::store
