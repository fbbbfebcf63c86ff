#include "engine/planner.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/engine.hpp"
#include "rules/adapt.hpp"
#include "rules/limit_rule.hpp"
#include "rules/overrides.hpp"
#include "rules/quantities.hpp"

namespace penstock::engine {
namespace {

using store::Action;

/// An override takes the place of the limit's own size. `adapt` never raises one, and lowers it in
/// proportion.
const rules::Limit& in_force(Engine& engine, const rules::Limit& limit, AttributeReader& reader) {
  std::optional<rules::Size> size;
  if (limit.overrides) {
    size = limit.overrides->size_for([&](std::string_view name) { return reader.find(name); },
                                     limit.overrides->timed() ? engine.clock().now() : Instant{});
  }
  if (!limit.rule.adapt.empty()) {
    const rules::Size adapted = engine.adapters().size_of(limit);
    const double own = limit.own_size().amount();
    if (!size || *size == limit.own_size()) {
      size = adapted;
    } else if (adapted.amount() < own) {
      size = size->scaled(adapted.amount() / own);
    }
  }
  return limit.resized(size.value_or(limit.own_size()));
}

/// A request that lacks an attribute of the key is subject only to the orders for every key.
template <class ValueOf>
Orders::Ruling ruling_on_key(Engine& engine, const rules::Limit& limit, ValueOf value_of) {
  rules::PackedValues values;
  for (const std::string& name : limit.per) {
    const std::optional<std::string_view> value = value_of(name);
    if (!value) return engine.orders().on(limit, {});
    values.add(*value);
  }
  return engine.orders().on(limit, values.bytes());
}

/// `by_the_rules` is the limit at the size that it has without orders.
Orders::Ruling ruling_on(Engine& engine, const rules::Limit& limit, const rules::Limit& by_the_rules,
                         AttributeReader& reader) {
  Orders::Ruling ruling =
      ruling_on_key(engine, limit, [&](std::string_view name) { return reader.find_key(name); });
  // A ban may be on one address of the network that the key is made of.
  if (!ruling.ban && reader.find(ip_network_attribute))
    ruling.ban = ruling_on_key(engine, limit, [&](std::string_view name) { return reader.find(name); }).ban;
  // An override may have given a window another period, and the order's would refill the key.
  if (ruling.size && !Order::keeps_counters(*ruling.size, by_the_rules)) ruling.size.reset();
  return ruling;
}

/// Adds one limit's claims to a plan.
class Claimant {
 public:
  Claimant(const rules::Policy& policy, const rules::Limit& limit, const Request& request, store::Plan& plan)
      : policy_(policy),
        limit_(limit),
        request_(request),
        plan_(plan),
        reader_{"limit", limit.name, request.attributes} {}

  void add_claims(Engine& engine, bool whatever_its_conditions = false) {
    const bool takes = request_.action == Action::take;
    if (!takes && limit_.slots() != nullptr) return;
    const bool steered = engine.orders().any();
    if ((limit_.plain && !steered && is_idle(limit_)) ||
        !(whatever_its_conditions || reader_.applies(limit_)))
      return;
    const rules::Limit* counted = limit_.plain ? &limit_ : &in_force(engine, limit_, reader_);
    if (!limit_.rule.adapt.empty()) counted = with_room_for_the_cost(engine, counted);
    if (steered) counted = &under_orders(engine, *counted);
    if (is_idle(*counted)) return;
    if (counted->without_wait && !limit_.rule.shadow && !(request_.can_wait && policy_.waits))
      counted = counted->without_wait.get();

    add_values();
    const std::int64_t cost = reader_.cost(limit_, request_.cost);
    // A refund or charge at cost 0 still has the cost in its attribute, which is never to be dropped.
    const bool looks =
        request_.cost == 0 && (takes || !std::holds_alternative<std::string>(limit_.rule.cost));
    plan_.add_claim(*counted, std::max<std::int64_t>(cost, 1), looks ? 0 : cost);
    if (limit_.rule.reserve) plan_.set_priority(policy_.priority);
    if (!limit_.plain) add_guards(looks);
  }

  [[nodiscard]] std::optional<std::string>& fault() { return reader_.fault; }
  /// Keeps the ban that ends last.
  void pass_on_ban(Job& job) const {
    if (!ban_) return;
    constexpr auto endless = std::chrono::milliseconds::max();
    if (job.banned_by != nullptr && job.ban_left.value_or(endless) >= ban_->time_left.value_or(endless))
      return;
    job.banned_by = banned_;
    job.ban_left = ban_->time_left;
  }

 private:
  /// A cost that fits the limit as written for this key must not be told that it never can, and a learner
  /// that admitted nothing would never grow again. A bucket keeps its rate.
  [[gnu::noinline]] const rules::Limit* with_room_for_the_cost(Engine& engine, const rules::Limit* adapted) {
    if (adapted->slots() != nullptr || !rules::counts(adapted->rule.rate)) return adapted;
    const std::int64_t cost = reader_.cost(limit_, request_.cost);
    if (cost <= adapted->size()) return adapted;
    const auto value_of = [&](std::string_view name) { return reader_.find(name); };
    const std::optional<rules::Size> overridden =
        limit_.overrides ? limit_.overrides->size_for(value_of, engine.clock().now()) : std::nullopt;
    const std::int64_t written = overridden ? limit_.resized(*overridden).size() : limit_.size();
    if (cost > written) return adapted;
    const auto room =
        static_cast<std::int64_t>(std::min<std::uint64_t>(std::bit_ceil<std::uint64_t>(cost), written));
    if (rules::is_bucket(limit_.rule)) return &limit_.resized({adapted->rule.rate, room});
    return rules::learns(limit_.rule) ? &limit_.resized({{room, adapted->rule.rate.period}}) : adapted;
  }

  /// An order beats whatever the rules say. A banned key's claim is on a limit that admits nothing.
  [[gnu::noinline]] const rules::Limit& under_orders(Engine& engine, const rules::Limit& by_the_rules) {
    const Orders::Ruling ruling = ruling_on(engine, limit_, by_the_rules, reader_);
    const rules::Limit& sized = ruling.size ? limit_.resized(*ruling.size) : by_the_rules;
    if (!ruling.ban || request_.action != Action::take) return sized;
    ban_ = ruling.ban;
    banned_ = &sized;
    return limit_.resized(limit_.rule.concurrency ? rules::Size{.concurrency = 0}
                                                  : rules::Size{{0, std::chrono::seconds{1}}});
  }

  /// Whether it has nothing to count and nothing to refuse.
  [[nodiscard]] bool is_idle(const rules::Limit& limit) const {
    return limit.unlimited() || (request_.action != Action::take && limit.closed());
  }

  void add_values() {
    for (const std::string& name : limit_.per) plan_.add_value(reader_.require(name));
  }

  void add_guards(bool looks) {
    if (const auto& [shared, own] = limit_.fairness; shared && request_.action != Action::refund) {
      // Tenants compete only within a class of priorities, or a busy class would wipe out the others' marks.
      const std::string_view rank = rules::to_string(limit_.class_of(policy_.priority));
      const std::string_view tenant = reader_.require(limit_.rule.fair_by);
      add_values();
      plan_.add_value(rank);
      plan_.add_claim(*shared, 1, 0);
      add_values();
      plan_.add_value(rank);
      plan_.add_value(tenant);
      plan_.add_claim(*own, limit_.weight_of(tenant), 0);
    }
    if (limit_.ban && request_.action == Action::take) {
      add_values();
      plan_.add_claim(*limit_.ban, 1, looks || request_.patient ? 0 : 1);
    }
  }

  const rules::Policy& policy_;
  const rules::Limit& limit_;
  const Request& request_;
  store::Plan& plan_;
  AttributeReader reader_;
  std::optional<Orders::Injunction> ban_;
  const rules::Limit* banned_ = nullptr;
};

/// Trying a limit out must not break callers, so a request that it finds at fault is only one that it would
/// refuse.
void add_shadow(Engine& engine, const rules::Limit& limit, const Request& request, Job& job) {
  if (job.looks && request.action == Action::take) return;
  store::Plan& plan = job.shadows.emplace_back(Shadow{&limit}).plan;
  plan.reset(*job.policy->book, request.action);
  Claimant claimant{*job.policy, limit, request, plan};
  claimant.add_claims(engine);
  if (claimant.fault()) plan.reset(*job.policy->book, request.action);
  if (plan.claims().empty() && (!claimant.fault() || request.action != Action::take)) job.shadows.pop_back();
}

std::optional<std::string> read_attempt(const rules::Policy& policy, const Request& request, Job& job) {
  AttributeReader reader{"policy", policy.name, request.attributes};
  const std::optional<std::string_view> given = reader.find("attempt");
  const std::int64_t attempt = given ? rules::parse_cost(*given).value_or(0) : request.attempt;
  if (attempt < 1) return "attempt must be a whole number, counting from 1";
  job.attempt = std::min(attempt, algorithms::max_attempts);
  return std::move(reader.fault);
}

std::optional<std::string> find_circuit(const rules::Breaker& breaker, Attributes attributes, Job& job) {
  job.circuit_values.clear();
  job.circuit = breaker.sole_key;
  if (breaker.per.empty()) return std::nullopt;
  AttributeReader reader{"breaker", breaker.name, attributes};
  for (const std::string& name : breaker.per) job.circuit_values.add(reader.require(name));
  job.circuit = rules::KeyId::of(breaker.signature, job.circuit_values.bytes());
  return std::move(reader.fault);
}

/// After a change of rules, every request may lack an attribute, and only its callers would know.
std::optional<std::string> noted(Engine& engine, std::optional<std::string> fault) {
  if (fault) engine.incidents().note(store::Incident::missing_attribute, [&] { return *fault; });
  return fault;
}

std::optional<std::string> prepare_ticket(const rules::Policy& policy, const Request& request, Job& job) {
  job.attempt = 1;
  if (auto fault = policy.retry ? read_attempt(policy, request, job) : std::nullopt) return fault;
  return policy.breaker != nullptr ? find_circuit(*policy.breaker, request.attributes, job) : std::nullopt;
}

}  // namespace

const rules::Limit& in_force(Engine& engine, const rules::Limit& limit, Attributes attributes) {
  AttributeReader reader{"limit", limit.name, attributes};
  const rules::Limit& by_the_rules = in_force(engine, limit, reader);
  const std::optional<rules::Size> ordered = ruling_on(engine, limit, by_the_rules, reader).size;
  return ordered ? limit.resized(*ordered) : by_the_rules;
}

std::optional<std::string> make_job(Engine& engine, const rules::Policy& policy, const Request& request,
                                    Job& job) {
  if (request.cost < 0 || request.cost > algorithms::max_count) return "cost must be from 0 to 10^12";
  if (request.attributes.size() > max_attributes) return "a request can have at most 64 attributes";
  if (std::ranges::any_of(request.attributes, [](const Attribute& one) { return one.name() == "cost"; })) {
    return "cost is not an attribute; give it as the request's cost";
  }

  const bool takes = request.action == Action::take;
  job.policy = &policy;
  job.reports = takes && policy.reports;
  job.looks = request.cost == 0;
  job.shadows.clear();
  job.banned_by = nullptr;
  job.plan.reset(*policy.book, request.action);
  for (const rules::Limit* limit : policy.limits) {
    if (limit->rule.shadow) {
      add_shadow(engine, *limit, request, job);
      continue;
    }
    Claimant claimant{policy, *limit, request, job.plan};
    claimant.add_claims(engine);
    if (claimant.fault()) return noted(engine, std::move(claimant.fault()));
    claimant.pass_on_ban(job);
  }
  return job.reports ? noted(engine, prepare_ticket(policy, request, job)) : std::nullopt;
}

std::optional<std::string> make_look(Engine& engine, const rules::Policy& policy, const rules::Limit& limit,
                                     Attributes attributes, Job& job) {
  job = {};
  job.policy = &policy;
  job.looks = true;
  job.plan.reset(*policy.book, Action::take);
  const Request look{.attributes = attributes, .cost = 0};
  Claimant claimant{policy, limit, look, job.plan};
  claimant.add_claims(engine, policy.name.id == limit.name.id);
  claimant.pass_on_ban(job);
  return std::move(claimant.fault());
}

}  // namespace penstock::engine
