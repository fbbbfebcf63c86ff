#include "engine/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::engine {
namespace {

/// Reads a request's attributes for one rule, and keeps the first thing it finds wrong.
class Reader {
 public:
  Reader(std::string_view kind, const rules::Name& rule, Attributes attributes)
      : kind_(kind), rule_(rule), attributes_(attributes) {}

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

  bool applies(const rules::Limit& limit) {
    return std::ranges::all_of(limit.when, [&](const rules::Matcher& matcher) {
      const Attribute* found = find(matcher.attribute());
      return found != nullptr && matcher.matches(found->value());
    });
  }

  /// What the limit would charge for a request of this cost, with a look counting as 1.
  std::int64_t cost(const rules::Limit& limit, std::int64_t request_cost) {
    if (const auto* fixed = std::get_if<std::int64_t>(&limit.rule.cost)) return *fixed;
    const auto* name = std::get_if<std::string>(&limit.rule.cost);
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
    fault =
        fmt::format("{} {} needs the attribute {}, which {}", kind_, quote(rule_.text), quote(name), problem);
  }

  std::string_view kind_;
  const rules::Name& rule_;
  Attributes attributes_;
};

std::optional<std::string> read_attempt(const rules::Policy& policy, const Request& request, Job& job) {
  Reader reader{"policy", policy.name, request.attributes};
  const Attribute* given = reader.find("attempt");
  const std::int64_t attempt =
      given == nullptr ? request.attempt : rules::parse_cost(given->value()).value_or(0);
  if (attempt < 1) return "attempt must be a whole number, counting from 1";
  job.attempt = std::min(attempt, algorithms::max_attempts);
  return std::move(reader.fault);
}

std::optional<std::string> find_circuit(const rules::Breaker& breaker, Attributes attributes, Job& job) {
  job.circuit_values.clear();
  job.circuit = breaker.sole_key;
  if (breaker.per.empty()) return std::nullopt;
  Reader reader{"breaker", breaker.name, attributes};
  for (const std::string& name : breaker.per) job.circuit_values.add(reader.require(name));
  job.circuit = rules::KeyId::of(breaker.signature, job.circuit_values.bytes());
  return std::move(reader.fault);
}

std::optional<std::string> prepare_ticket(const rules::Policy& policy, const Request& request, Job& job) {
  job.attempt = 1;
  if (auto fault = policy.retry ? read_attempt(policy, request, job) : std::nullopt) return fault;
  return policy.breaker != nullptr ? find_circuit(*policy.breaker, request.attributes, job) : std::nullopt;
}

}  // namespace

std::optional<std::string> make_job(const rules::Policy& policy, const Request& request, Job& job) {
  if (request.cost < 0 || request.cost > algorithms::max_count) return "cost must be from 0 to 10^12";
  if (request.attributes.size() > max_attributes) return "a request can have at most 64 attributes";
  if (std::ranges::any_of(request.attributes, [](const Attribute& one) { return one.name() == "cost"; })) {
    return "cost is not an attribute; give it as the request's cost";
  }

  const bool takes = request.action == store::Action::take;
  job.policy = &policy;
  job.reports = takes && policy.reports;
  job.looks = request.cost == 0;
  store::Plan& plan = job.plan;
  plan.reset(*policy.book, request.action);
  for (const rules::Limit* limit : policy.limits) {
    if (!request.can_wait && limit->without_wait) limit = limit->without_wait.get();
    Reader reader{"limit", limit->name, request.attributes};
    if (!limit->unlimited() && (takes || (!limit->closed() && limit->slots() == nullptr)) &&
        reader.applies(*limit)) {
      for (const std::string& name : limit->per) plan.add_value(reader.require(name));
      const std::int64_t cost = reader.cost(*limit, request.cost);
      // A refund or charge at cost 0 still has the cost in its attribute, which is never to be dropped.
      const bool looks =
          request.cost == 0 && (takes || !std::holds_alternative<std::string>(limit->rule.cost));
      plan.add_claim(*limit, std::max<std::int64_t>(cost, 1), looks ? 0 : cost);
    }
    if (reader.fault) return std::move(reader.fault);
  }
  return job.reports ? prepare_ticket(policy, request, job) : std::nullopt;
}

}  // namespace penstock::engine
