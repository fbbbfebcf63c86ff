#include "store/guards.hpp"

#include <algorithm>

namespace penstock::store {
namespace {

using algorithms::Ban;
using algorithms::BanState;
using algorithms::Fairness;
using algorithms::Marks;
using std::chrono::milliseconds;

class GuardedStep {
 public:
  GuardedStep(const Demand& demand, const PerClaim<Counter>& counters, Instant now)
      : demand_(demand),
        counters_(counters),
        now_(now),
        claims_(demand.claims.begin(), demand.claims.end()) {}

  Decision run() {
    for (std::size_t i = 0; i < claims_.size(); ++i) open(i);
    const bool banned = std::ranges::any_of(bans_, [&](std::size_t i) { return left(i).count() > 0; });

    PerClaim<Claim> own_claims;
    PerClaim<Counter> own_counters;
    for (std::size_t i = 0; i < claims_.size(); ++i) {
      if (claims_[i].limit->is_guard()) continue;
      own_claims.push_back(claims_[i]);
      own_counters.push_back(counters_[i]);
      if (banned) own_claims.back().units = 0;
    }
    Decision decision =
        step({demand_.action, {own_claims.data(), own_claims.size()}, demand_.ticket}, own_counters, now_);

    for (const std::size_t i : bans_) {
      if (banned) {
        enforce(i, decision);
      } else if (!decision.allowed) {
        strike(i, decision);
      }
    }
    if (decision.allowed) take_turns();
    return decision;
  }

 private:
  [[nodiscard]] BanState& record(std::size_t index) const {
    return *std::get<BanState*>(counters_[index].state);
  }
  [[nodiscard]] Marks& marks(std::size_t index) const { return *std::get<Marks*>(counters_[index].state); }
  [[nodiscard]] milliseconds left(std::size_t index) const {
    return std::chrono::ceil<milliseconds>(record(index).left(now_));
  }

  void open(std::size_t index) {
    const Claim& guard = claims_[index];
    if (const auto* ban = std::get_if<Ban>(&guard.limit->settings)) {
      record(index).recover_from_clock_step(*ban, now_);
      if (demand_.action == Action::take) bans_.push_back(index);
      if (demand_.action != Action::refund) return;
      record(index) = {};
      counters_[index].keep_until(Instant::min());
    }
    const auto* fairness = std::get_if<Fairness>(&guard.limit->settings);
    const std::optional<std::size_t> guarded =
        fairness != nullptr && fairness->of_a_tenant ? guarded_by(demand_.claims, index) : std::nullopt;
    if (!guarded) return;
    Claim& claim = claims_[*guarded];
    const algorithms::Turn turn{marks(index - 1), marks(index), std::max(claim.units, claim.need), guard.need,
                                now_};
    claim.kept += std::min(turn.must_leave(claim.limit->band_of(claim.priority)), claim.room_to_spare());
    if (claim.units > 0) turns_.emplace_back(index, turn);
  }

  /// What the limit that a ban guards would say by itself.
  [[nodiscard]] std::optional<Decision> look_behind(std::size_t ban) const {
    const std::optional<std::size_t> guarded = guarded_by(demand_.claims, ban);
    if (!guarded) return std::nullopt;
    Claim look = claims_[*guarded];
    look.units = 0;
    return step({Action::take, {&look, 1}}, {counters_[*guarded]}, now_);
  }

  /// A limit and its ban are one refuser, which clears when both have.
  void refuse(std::size_t ban, Decision own, Reason reason, Decision& decision) const {
    if (!own.retry_after) return;
    own.allowed = false;
    own.reason = reason;
    own.remaining = 0;
    own.retry_after = std::max(*own.retry_after, left(ban));
    own.reset_after = std::max(own.reset_after, left(ban));
    if (decision.retry_after && *own.retry_after >= *decision.retry_after) decision = own;
  }

  void enforce(std::size_t ban, Decision& decision) const {
    if (left(ban).count() == 0) return;
    const rules::Limit& limit = *claims_[ban].limit;
    const Decision unknown{.by = limit.name.text, .rate = limit.rule.rate, .limit = limit.size()};
    refuse(ban, look_behind(ban).value_or(unknown), Reason::banned, decision);
  }

  /// The refusal that brings a ban keeps its reason, and tells how long the ban is.
  void strike(std::size_t ban, Decision& decision) const {
    const std::optional<Decision> own = claims_[ban].units > 0 ? look_behind(ban) : std::nullopt;
    if (!own || own->allowed || counters_[ban].shared || counters_[*guarded_by(demand_.claims, ban)].shared)
      return;
    counters_[ban].keep_until(record(ban).strike(std::get<Ban>(claims_[ban].limit->settings), now_));
    if (left(ban).count() > 0) refuse(ban, *own, own->reason, decision);
  }

  void take_turns() {
    for (auto& [index, turn] : turns_) {
      turn.take(life_of_marks(claims_[*guarded_by(demand_.claims, index)]));
      for (const std::size_t i : {index - 1, index}) counters_[i].keep_until(marks(i).expires);
    }
  }

  const Demand& demand_;
  const PerClaim<Counter>& counters_;
  Instant now_;
  PerClaim<Claim> claims_;
  PerClaim<std::size_t> bans_;
  PerClaim<std::pair<std::size_t, algorithms::Turn>> turns_;
};

}  // namespace

std::optional<std::size_t> guarded_by(std::span<const Claim> claims, std::size_t index) {
  for (std::size_t at = index; at > 0 && claims[at - 1].limit->name.id == claims[index].limit->name.id;
       --at) {
    if (!claims[at - 1].limit->is_guard()) return at - 1;
  }
  return std::nullopt;
}

Decision step_with_guards(const Demand& demand, const PerClaim<Counter>& counters, Instant now) {
  return GuardedStep{demand, counters, now}.run();
}

}  // namespace penstock::store
