#include "store/outage/shares.hpp"

#include <algorithm>

namespace penstock::store {
namespace {

using algorithms::BanState;
using algorithms::BucketMeter;
using algorithms::BucketState;
using algorithms::Ledger;
using algorithms::Wide;
using algorithms::Window;
using algorithms::WindowMeter;

/// Scales one limit's state down to a share's counter.
struct Seeder {
  /// Rounded up. A spare unit is in use only once all the others are.
  [[nodiscard]] std::int64_t scaled(std::int64_t units) const {
    const std::int64_t size = std::max<std::int64_t>(whole.size() - whole.spare, 1);
    return static_cast<std::int64_t>(((Wide{units} * (part.size() - part.spare)) + size - 1) / size);
  }

  [[nodiscard]] bool replaces(std::int64_t in_share, std::int64_t seed, std::int64_t in_redis) const {
    return in_share < seed || (may_lower && in_share > in_redis);
  }

  /// The share gets the level from which it is full at the same time as the whole.
  void operator()(BucketState& known) const {
    const algorithms::Bucket& bucket = *part.bucket();
    const BucketMeter in_redis{*whole.bucket(), known, now};
    const Wide ticks = ((Wide{in_redis.used()} * whole.bucket()->step) - in_redis.credit()) /
                       (whole.bucket()->gain / bucket.gain);
    const auto used = static_cast<std::int64_t>((ticks + bucket.step - 1) / bucket.step);
    BucketState& state = *std::get<BucketState*>(counter.state);
    if (!replaces(BucketMeter{bucket, state, now}.used(), used, in_redis.used())) return;
    state = {used,
             static_cast<std::int64_t>((Wide{used} * bucket.step) - ticks),
             now,
             {bucket.gain, bucket.step},
             bucket.holds};
  }

  void operator()(Ledger& known) const {
    WindowMeter in_redis{std::get<Window>(whole.settings), known, now};
    in_redis.recover_from_clock_step();
    Ledger& ledger = *std::get<Ledger*>(counter.state);
    const std::int64_t in_share = WindowMeter{std::get<Window>(part.settings), ledger, now}.used();
    if (!replaces(in_share, scaled(in_redis.used()), in_redis.used())) return;

    ledger = {};
    std::int64_t left = in_redis.used();
    for (std::size_t i = 0; i < known.entries().size(); ++i) {
      const Ledger::Entry& entry = known.entries()[i];
      if (entry.expires <= now) continue;
      const std::int64_t before = scaled(left);
      left -= static_cast<std::int64_t>(entry.total - known.total_before(i));
      if (before > scaled(left)) ledger.append(entry.expires, before - scaled(left));
    }
    counter.keep_until(ledger.entries().empty() ? Instant::min() : ledger.entries().back().expires);
  }

  void operator()(const LastKnown::HeldSlots& known) const {
    algorithms::Holders& holders = *std::get<algorithms::Holders*>(counter.state);
    const std::int64_t held = now < known.last_lapse ? scaled(known.count) - known.released : 0;
    holders.set_unnamed(std::max<std::int64_t>(0, held));
    if (held > 0) counter.keep_until(std::max(known.last_lapse, holders.last_lapse()));
  }

  void operator()(const BanState& known) const {
    *std::get<BanState*>(counter.state) = known;
    counter.keep_until(known.until > now ? known.until : Instant::min());
  }

  const rules::Limit& whole;
  const rules::Limit& part;
  const Counter& counter;
  Instant now;
  bool may_lower;
};

}  // namespace

Claim Shares::part_of(const Claim& claim, std::int64_t nodes) {
  Claim part = claim;
  // A share can refuse a caller who is within the whole limit, and that earns no ban.
  if (std::holds_alternative<algorithms::Ban>(claim.limit->settings)) part.units = 0;
  if (claim.limit->is_guard()) return part;
  part.limit = limit_of(*claim.limit, nodes);
  if (!claim.can_fit()) return part;
  part.kept = static_cast<std::int64_t>(Wide{claim.kept} * part.limit->size() / claim.limit->size());
  // A cost that only the whole limit could hold passes when the share is full, and leaves a debt.
  part.need = std::min(claim.need, part.limit->size() - part.kept);
  return part;
}

const rules::Limit* Shares::limit_of(const rules::Limit& whole, std::int64_t nodes) {
  // Each node probes for itself, and needs all the probes for a verdict.
  if (nodes == 1 || whole.is_probes()) return &whole;
  std::unique_ptr<const rules::Limit>& share = limits_[{whole.serial, nodes}];
  if (!share) share = std::make_unique<const rules::Limit>(whole.share(nodes));
  return share.get();
}

void Shares::trim() {
  if (limits_.size() > max_limits) limits_.clear();
}

void Shares::start_from(LastKnown::State known, const Claim& whole, const Claim& part, bool may_lower) {
  counters_.with_counter(part, [&](const Counter& counter, Instant now) {
    if (!counter.shared) std::visit(Seeder{*whole.limit, *part.limit, counter, now, may_lower}, known);
  });
}

Shares::Use Shares::use_of(const Claim& part) {
  Use use;
  counters_.with_counter(part, [&](const Counter& counter, Instant now) {
    const auto read = [&](const auto& meter) { use = {meter.used(), now + meter.reset_after()}; };
    if (const algorithms::Bucket* bucket = part.limit->bucket()) {
      read(BucketMeter{*bucket, *std::get<BucketState*>(counter.state), now});
    } else {
      read(WindowMeter{std::get<Window>(part.limit->settings), *std::get<Ledger*>(counter.state), now});
    }
  });
  return use;
}

}  // namespace penstock::store
