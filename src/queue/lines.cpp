#include "queue/lines.hpp"

#include <algorithm>

#include "engine/fields.hpp"
#include "queue/fit.hpp"

namespace penstock::queue {
namespace {

bool is_common(const rules::Limit& limit) {
  return limit.per.empty() && limit.tested.empty() && limit.rule.fair_by.empty();
}

}  // namespace

const rules::Limit* limit_behind(const store::Claim& claim, const engine::Job& check) {
  const auto& limits = check.policy->limits;
  const auto found = std::ranges::find(limits, claim.limit->name.id,
                                       [](const rules::Limit* limit) { return limit->name.id; });
  return found == limits.end() || claim.limit->is_guard() ? nullptr : *found;
}

Mark line_of(const engine::Job& check, Attributes attributes) {
  engine::FieldWriter fields;
  for (std::size_t i = 0; i < check.plan.claims().size(); ++i) {
    const store::Claim& claim = check.plan.claims()[i];
    if (is_oversized(claim)) fields.number(claim.need);
    const rules::Limit* limit = limit_behind(claim, check);
    // What all jobs share tells none apart, and a reload that changes it must not start new lines.
    if (limit == nullptr || is_common(*limit)) continue;
    fields.text(limit->name.text);
    fields.text(check.plan.values(i));
    engine::AttributeReader reader{"limit", limit->name, attributes};
    if (!limit->rule.fair_by.empty()) fields.text(reader.find(limit->rule.fair_by).value_or(""));
    if (!limit->overrides) continue;
    for (const std::string& name : limit->tested) fields.text(reader.find(name).value_or(""));
  }
  if (check.policy->breaker != nullptr) fields.bytes += check.circuit_values.bytes();
  return fields.bytes.empty() ? Mark{} : mark_of("line\n", fields.bytes);
}

std::optional<std::uint64_t> own_refuser(const engine::Job& check, const Decision& refusal,
                                         bool on_a_cluster) {
  if (refusal.reason == Reason::open) {
    if (check.circuit_values.bytes().empty()) return std::nullopt;
    return std::hash<std::string_view>{}(check.circuit.bytes());
  }
  // On a Cluster the trouble may be with one shard. The lines that meet it all wait for the same thing, so
  // they get one number, and try again one after another.
  const bool unavailable = refusal.reason == Reason::unavailable;
  if (unavailable && !on_a_cluster) return std::nullopt;
  for (const store::Claim& claim : check.plan.claims()) {
    const rules::Limit* limit = limit_behind(claim, check);
    if (limit != nullptr && !is_common(*limit) && (refusal.by.empty() || limit->name.text == refusal.by))
      return unavailable ? 0 : claim.key.low;
  }
  return std::nullopt;
}

}  // namespace penstock::queue
