#include "engine/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::engine {
namespace {

/// Reads a request's attributes for one limit, and keeps the first thing it finds wrong.
class Reader {
 public:
  Reader(const rules::Limit& limit, Attributes attributes) : limit_(limit), attributes_(attributes) {}

  /// Null if it is absent or at fault.
  const Attribute* find(std::string_view name) {
    const Attribute* found = nullptr;
    for (const Attribute& attribute : attributes_) {
      if (attribute.name() != name) continue;
      if (found != nullptr && found->value() != attribute.value()) complain(name, "was given twice");
      found = &attribute;
    }
    if (found != nullptr && found->value().size() > max_value_bytes)
      complain(name, "is longer than 8192 bytes");
    return fault ? nullptr : found;
  }

  std::string_view require(std::string_view name) {
    if (const Attribute* found = find(name)) return found->value();
    complain(name, "the request lacks");
    return {};
  }

  bool applies() {
    return std::ranges::all_of(limit_.when, [&](const rules::Matcher& matcher) {
      const Attribute* found = find(matcher.attribute());
      return found != nullptr && matcher.matches(found->value());
    });
  }

  /// What the limit would charge for a request of this cost, with a look counting as 1.
  std::int64_t cost(std::int64_t request_cost) {
    if (const auto* fixed = std::get_if<std::int64_t>(&limit_.rule.cost)) return *fixed;
    const auto* name = std::get_if<std::string>(&limit_.rule.cost);
    if (name == nullptr) return request_cost;
    if (request_cost == 0 && find(*name) == nullptr) return 0;
    const std::optional<std::int64_t> cost = rules::parse_cost(require(*name));
    if (!cost) complain(*name, "is not a whole number from 0 to 10^12");
    return cost.value_or(0);
  }

  std::optional<std::string> fault;

 private:
  [[gnu::cold]] void complain(std::string_view name, std::string_view problem) {
    if (fault) return;
    fault = fmt::format("limit {} needs the attribute {}, which {}", quote(limit_.name.text), quote(name),
                        problem);
  }

  const rules::Limit& limit_;
  Attributes attributes_;
};

}  // namespace

std::optional<std::string> make_plan(const rules::Policy& policy, const Request& request, store::Plan& plan) {
  if (request.cost < 0 || request.cost > algorithms::max_count) return "cost must be from 0 to 10^12";
  if (request.attributes.size() > max_attributes) return "a request can have at most 64 attributes";
  if (std::ranges::any_of(request.attributes, [](const Attribute& one) { return one.name() == "cost"; })) {
    return "cost is not an attribute; give it as the request's cost";
  }

  const bool takes = request.action == store::Action::take;
  plan.reset(*policy.book, request.action, request.ticket);
  for (const rules::Limit* limit : policy.limits) {
    if (!request.can_wait && limit->without_wait) limit = limit->without_wait.get();
    Reader reader{*limit, request.attributes};
    if (!limit->unlimited() && (takes || (!limit->closed() && limit->slots() == nullptr)) &&
        reader.applies()) {
      for (const std::string& name : limit->per) plan.add_value(reader.require(name));
      const std::int64_t cost = reader.cost(request.cost);
      // A refund or charge at cost 0 still has the cost in its attribute, which is never to be dropped.
      const bool looks =
          request.cost == 0 && (takes || !std::holds_alternative<std::string>(limit->rule.cost));
      plan.add_claim(*limit, std::max<std::int64_t>(cost, 1), looks ? 0 : cost);
    }
    if (reader.fault) return std::move(reader.fault);
  }
  return std::nullopt;
}

}  // namespace penstock::engine
