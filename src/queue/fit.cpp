#include "queue/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "engine/engine.hpp"
#include "queue/lines.hpp"
#include "rules/adapt.hpp"
#include "rules/overrides.hpp"
#include "text/quote.hpp"

namespace penstock::queue {
namespace {

/// The key's size now, and at each later time when an override starts, ends or finishes its ramp.
std::vector<rules::Size> written_sizes(const rules::Limit& limit, Attributes attributes, Instant now) {
  if (!limit.overrides) return {limit.own_size()};
  engine::AttributeReader reader{"limit", limit.name, attributes};
  std::vector<rules::Size> sizes;
  const auto add = [&](Instant time) {
    if (time < now) return;
    const auto value_of = [&](std::string_view name) { return reader.find(name); };
    sizes.push_back(limit.overrides->size_for(value_of, time).value_or(limit.own_size()));
  };
  add(now);
  if (!limit.overrides->timed()) return sizes;
  for (const OverrideRule& change : limit.rule.overrides) {
    if (change.from) add(*change.from);
    if (change.from && change.ramp) add(*change.from + *change.ramp);
    if (change.until) add(*change.until);
  }
  return sizes;
}

/// `adapt` never raises an override.
void add_adapted_sizes(const rules::Limit& limit, std::vector<rules::Size>& sizes) {
  if (std::ranges::count(sizes, limit.own_size()) == 0) return;
  for (const AdaptRule& part : limit.rule.adapt) {
    for (const AdaptStep& step : part.steps) sizes.push_back(rules::size_of(step, limit.rule));
    if (part.steps.empty()) sizes.push_back(rules::range_of(part, limit.rule).second);
  }
}

}  // namespace

std::optional<std::string> never_fits(engine::Engine& engine, const engine::Job& check, Attributes attributes,
                                      Stage stage) {
  for (const store::Claim& claim : check.plan.claims()) {
    const rules::Limit* limit = is_oversized(claim) ? limit_behind(claim, check) : nullptr;
    if (limit == nullptr) continue;
    std::vector<rules::Size> sizes = written_sizes(*limit, attributes, engine.clock().now());
    if (stage == Stage::accepted) add_adapted_sizes(*limit, sizes);
    const auto has_room = [&](const rules::Size& size) {
      const rules::Limit& sized = limit->resized(size);
      return sized.unlimited() || claim.need + sized.kept_from(claim.priority) <= sized.size();
    };
    if (std::ranges::none_of(sizes, has_room))
      return fmt::format("the job costs more than {} can ever admit", quote(limit->name.text));
  }
  return std::nullopt;
}

}  // namespace penstock::queue
