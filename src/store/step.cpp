#include "store/step.hpp"

#include <algorithm>

#include "store/guards.hpp"
#include "store/step_parts.hpp"

namespace penstock::store {
namespace {

using algorithms::Micros;
using std::chrono::milliseconds;

constexpr milliseconds retry_when_unavailable{1000};
constexpr milliseconds retry_when_busy{100};

/// Slots, as a take sees them.
class SlotMeter {
 public:
  SlotMeter(const algorithms::Slots& slots, algorithms::Holders& holders, Instant now)
      : slots_(&slots), holders_(&holders) {
    holders.drop_lapsed(now);
  }

  [[nodiscard]] std::int64_t size() const { return slots_->count; }
  [[nodiscard]] std::int64_t remaining() const {
    return std::max<std::int64_t>(0, size() - holders_->size());
  }
  [[nodiscard]] Micros reset_after() const { return holders_->size() > 0 ? slots_->lease : Micros{0}; }
  [[nodiscard]] Micros refill_after(std::int64_t /*kept*/) const {
    return std::min<Micros>(reset_after(), retry_when_busy);
  }
  /// Nobody knows when a holder will finish, and its lapse is nearly always far later.
  [[nodiscard]] Micros retry_after(std::int64_t /*need*/, std::int64_t kept) const {
    return remaining() > kept ? Micros{0} : std::min<Micros>(slots_->lease, retry_when_busy);
  }

 private:
  const algorithms::Slots* slots_;
  const algorithms::Holders* holders_;
};

using AnyMeter = std::variant<algorithms::BucketMeter, algorithms::WindowMeter, SlotMeter>;

template <class Meter>
void keep_until_full(const Counter& counter, const Meter& meter, Instant now) {
  if (counter.drop_at == nullptr) return;
  const Micros until_full = meter.reset_after();
  counter.keep_until(until_full == Micros{0} ? Instant::min() : now + until_full);
}

void open(const rules::Limit& limit, const Counter& counter, Instant now, PerClaim<AnyMeter>& meters) {
  if (const auto* bucket = limit.bucket()) {
    meters.emplace_back(std::in_place_index<0>, *bucket, *std::get<0>(counter.state), now);
  } else if (const auto* window = std::get_if<algorithms::Window>(&limit.settings)) {
    auto& meter = std::get<1>(meters.emplace_back(std::in_place_index<1>, *window,
                                                  *std::get<1>(counter.state), now, counter.wall_offset));
    if (meter.recover_from_clock_step()) keep_until_full(counter, meter, now);
  } else {
    meters.emplace_back(std::in_place_index<2>, *limit.slots(), *std::get<2>(counter.state), now);
  }
}

void keep_until_last_lapse(const Counter& counter) {
  if (counter.drop_at != nullptr) counter.keep_until(std::get<2>(counter.state)->last_lapse());
}

Decision use_ticket(const Demand& demand, const Counter& counter, Instant now) {
  algorithms::Holders& holders = *std::get<2>(counter.state);
  holders.drop_lapsed(now);
  bool held = false;
  if (demand.action == Action::release) {
    held = holders.release(demand.ticket);
    if (holders.size() == 0) counter.keep_until(Instant::min());
  } else {
    held = demand.action == Action::renew
               ? holders.renew(demand.ticket, now + Micros{demand.claims.front().units})
               : holders.end_probe(demand.ticket, demand.action == Action::fail_probe, now);
    if (held) keep_until_last_lapse(counter);
  }
  const algorithms::Counts ended = holders.ended_probes();
  return {.allowed = held, .limit = ended.calls, .remaining = ended.calls - ended.failures};
}

Decision step_counters(const Demand& demand, const PerClaim<Counter>& counters, Instant now) {
  const std::span<const Claim> claims = demand.claims;
  PerClaim<AnyMeter> meters;
  for (std::size_t i = 0; i < claims.size(); ++i) open(*claims[i].limit, counters[i], now, meters);

  Decision decision;
  Micros longest{0};
  for (std::size_t i = 0; i < claims.size() && demand.action == Action::take; ++i) {
    std::visit([&](const auto& meter) { judge(claims[i], meter, longest, decision); }, meters[i]);
  }
  if (!decision.allowed) return decision;

  const auto settle = [&](std::size_t i, const auto& meter) {
    if (decision.by.empty() || left_for(claims[i], meter) < decision.remaining)
      describe(decision, claims[i], meter);
  };
  bool has_slots = false;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    std::visit(
        [&]<class Meter>(Meter& meter) {
          if constexpr (std::is_same_v<Meter, SlotMeter>) {
            has_slots = true;
          } else {
            if (claims[i].units > 0) {
              spend(demand.action, claims[i], meter, decision);
              keep_until_full(counters[i], meter, now);
            }
            settle(i, meter);
          }
        },
        meters[i]);
  }
  // A lease starts at the caller's turn, which is known only now.
  for (std::size_t i = 0; has_slots && i < claims.size(); ++i) {
    const auto* meter = std::get_if<SlotMeter>(&meters[i]);
    if (meter == nullptr) continue;
    if (claims[i].units > 0) {
      std::get<2>(counters[i].state)->add(demand.ticket, now + decision.wait + Micros{claims[i].units});
      keep_until_last_lapse(counters[i]);
    }
    if (!claims[i].limit->is_probes()) settle(i, *meter);
  }
  return decision;
}

}  // namespace

Decision step(const Demand& demand, const PerClaim<Counter>& counters, Instant now) {
  if (is_one_bucket(demand))
    return step_one_bucket(demand.action, demand.claims.front(), *std::get<0>(counters.front().state), now);
  if (demand.action >= Action::release) return use_ticket(demand, counters.front(), now);
  const std::span<const Claim> claims = demand.claims;
  if (std::ranges::any_of(claims, [](const Claim& claim) { return claim.limit->is_guard(); }))
    return step_with_guards(demand, counters, now);
  return step_counters(demand, counters, now);
}

algorithms::Counts ended_probes(const Decision& answer) {
  return {answer.limit, answer.limit - answer.remaining};
}

Reason refusal_by(const rules::Limit& limit) {
  if (std::holds_alternative<algorithms::Ban>(limit.settings)) return Reason::banned;
  if (limit.slots() == nullptr) return Reason::limited;
  return limit.is_probes() ? Reason::open : Reason::busy;
}

std::optional<Decision> foregone(const Plan& plan) {
  if (plan.claims().empty()) return Decision{};
  for (const Claim& claim : plan.claims()) {
    if (!claim.limit->closed() || claim.limit->is_guard()) continue;
    return Decision{.allowed = false,
                    .reason = refusal_by(*claim.limit),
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

Decision overloaded() {
  return {.allowed = false, .reason = Reason::unavailable, .retry_after = retry_when_unavailable};
}

}  // namespace penstock::store
