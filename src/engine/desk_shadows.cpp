// The desk's shadow limits. Each is asked by itself once the real answer is known, and nobody waits for it,
// so nothing that befalls one can touch a caller.
#include "engine/background_scope.hpp"
#include "engine/desk.hpp"

namespace penstock::engine {
namespace {

/// A caller that does not wait is not slowed by Redis either, and must not crowd out real requests.
constexpr std::size_t max_shadows_in_flight = 8192;

}  // namespace

void Desk::follow_with(std::span<const Shadow> shadows) {
  for (const Shadow& shadow : shadows) {
    const store::Plan& plan = shadow.plan;
    if (plan.claims().empty()) {
      hear_shadow({.limit = shadow.limit->name, .units = 1}, {}, false);
      continue;
    }
    // A refund is no use of the limit.
    Meter::Slip::Line line = Meter::line_of(plan.claims().front());
    if (plan.action() == store::Action::refund) line.units = 0;
    if (const std::optional<Decision> decision = engine_.decide_at_once(plan)) {
      hear_shadow(line, plan.values(0), decision->allowed);
    } else if (shadows_in_flight_ < max_shadows_in_flight) {
      DecisionCallback hear = [this, line, values = std::string{plan.values(0)}](const Decision& later) {
        --shadows_in_flight_;
        if (later.reason != Reason::unavailable) hear_shadow(line, values, later.allowed);
      };
      ++shadows_in_flight_;
      const BackgroundScope background;
      courier_->send(plan, std::move(hear));
    }
  }
}

void Desk::hear_shadow(const Meter::Slip::Line& line, std::string_view values, bool allowed) {
  if (meter_ != nullptr) meter_->count_shadow(line, values, allowed);
  if (!allowed) engine_.note_shadow_refusal(line.limit, values);
}

std::optional<Decision> Desk::check_later_with_shadows(Job& job, DecisionCallback& done) {
  struct Pending {
    std::shared_ptr<const rules::Rulebook> book;
    std::vector<Shadow> shadows;
    DecisionCallback done;
  };
  const auto pending = std::make_shared<Pending>(
      Pending{job.plan.book().shared_from_this(), std::exchange(job.shadows, {}), std::move(done)});
  DecisionCallback finish = [this, pending](const Decision& decision) {
    if (decision.allowed) follow_with(pending->shadows);
    pending->done(decision);
  };
  std::optional<Decision> decision = check_later(job, finish);
  if (!decision) return std::nullopt;
  done = std::move(pending->done);
  if (decision->allowed) follow_with(pending->shadows);
  return decision;
}

}  // namespace penstock::engine
