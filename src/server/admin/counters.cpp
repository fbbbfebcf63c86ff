// Looking at one key's counters, and clearing them.
#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <utility>

#include "engine/orders/notice.hpp"
#include "rules/limit_rule.hpp"
#include "rules/overrides.hpp"
#include "server/admin/breaker_reset.hpp"
#include "server/admin/handlers.hpp"
#include "server/admin/json.hpp"
#include "server/admin/office.hpp"
#include "server/admin/subject.hpp"
#include "text/quote.hpp"

namespace penstock::server::admin {
namespace {

void decide(const Call& call, engine::Job& job, DecisionCallback done) {
  if (const std::optional<Decision> decision = call.office.context().desk.check(job, done)) done(*decision);
}

/// A degraded answer is about this node's share alone.
bool reached_the_store(const Call& call, const Decision& decision) {
  return decision.reason != Reason::unavailable && (!decision.degraded || call.office.board() == nullptr);
}

engine::Job look_at(const Call& call, const rules::Policy& policy, const rules::Limit& limit) {
  engine::Job job;
  if (auto fault = make_look(call.office.engine(), policy, limit, call.attributes, job)) throw Error(*fault);
  return job;
}

Json finding(const rules::Limit& limit, const rules::Size& size, const Decision& look) {
  const auto if_counted = [&](std::int64_t number) { return look.names_a_limit() ? Json(number) : Json(); };
  return {{"name", limit.name.text},
          {"effective", engine::in_words(size)},
          {"state", to_string(look.reason)},
          {"limit", if_counted(look.limit)},
          {"remaining", if_counted(look.remaining)},
          {"retry_after_ms", look.retry_after ? Json(look.retry_after->count()) : Json()},
          {"reset_after_ms", look.reset_after.count()},
          {"degraded", look.degraded}};
}

Json circuit_in(const Call& call, const rules::Policy& policy) {
  engine::Engine& engine = call.office.engine();
  engine::Job job;
  if (auto fault = make_job(engine, policy, {.attributes = call.attributes, .cost = 0}, job))
    throw Error(*fault);
  if (policy.breaker == nullptr) return {};
  engine::CircuitView view = engine.breakers().view(*policy.breaker, job.circuit);
  view.label = engine::label_of(policy.breaker->per, job.circuit_values.bytes());
  return CircuitReport::of(engine, *policy.breaker, view);
}

/// A window has a counter for each period that an order or an override gives it.
std::vector<const rules::Limit*> counters_of(const Call& call, const rules::Limit& limit) {
  std::vector<const rules::Limit*> found;
  const auto add = [&](const rules::Limit& sized) {
    if (rules::counts(sized.rule.rate) && found.size() < rules::max_limits_in_a_policy &&
        std::ranges::count(found, sized.signature_id, &rules::Limit::signature_id) == 0) {
      found.push_back(&sized);
    }
  };
  add(engine::in_force(call.office.engine(), limit, call.attributes));
  add(limit);
  for (const OverrideRule& change : limit.rule.overrides)
    add(limit.resized(rules::size_under(change, limit.rule)));
  return found;
}

/// Other nodes remember the counters for an outage.
void announce_reset(const Call& call, const std::vector<rules::KeyId>& keys,
                    const std::function<void()>& next) {
  const engine::Notice notice{.kind = engine::Notice::Kind::counters_reset,
                              .rule = call.name,
                              .keys = keys,
                              .given = call.office.engine().clock().now(),
                              .life = std::chrono::hours{1}};
  call.office.engine().orders().change(
      {notice.pin()}, call.office.board(),
      [call, next](auto /*the reset stands*/) { once_others_have_heard(call, next); });
}

}  // namespace

void once_others_have_heard(const Call& call, const std::function<void()>& next) {
  if (call.office.board() == nullptr) {
    next();
    return;
  }
  const auto wait = engine::Orders::time_between_polls * 3 / 2;
  const auto timer = std::make_shared<boost::asio::steady_timer>(*call.office.context().loop, wait);
  timer->async_wait([timer, next](const boost::system::error_code& /*never cancelled*/) { next(); });
}

void note_change(const Call& call, const std::string& key, const engine::KeyLabel& label,
                 const std::string& event) {
  engine::Engine& engine = call.office.engine();
  engine.log()(LogLevel::info, fmt::format("{}{}{} is {}, by {}", quote(call.name),
                                           key.empty() ? "" : " for key ", key, event, call.caller));
  engine.journal().add({engine.clock().now(), call.name, key, label, event, "by " + call.caller});
}

void inspect(const Call& call) {
  const rules::Policy& policy = policy_in(call);
  const auto report = std::make_shared<Json>(
      Json{{"name", call.name}, {"breaker", circuit_in(call, policy)}, {"limits", Json::array()}});
  std::vector<engine::Job> looks;
  looks.reserve(policy.limits.size());
  for (const rules::Limit* limit : policy.limits) looks.push_back(look_at(call, policy, *limit));

  const auto missing = std::make_shared<std::size_t>(looks.size() + 1);
  const auto arrive = [call, report, missing] {
    if (--*missing == 0) call.respond(document_of(*report));
  };
  for (std::size_t i = 0; i < looks.size(); ++i) {
    const rules::Limit& limit = *policy.limits[i];
    const rules::Size size = engine::in_force(call.office.engine(), limit, call.attributes).own_size();
    decide(call, looks[i], [=, &limit](const Decision& look) {
      (*report)["limits"][i] = finding(limit, size, look);
      arrive();
    });
  }
  arrive();
}

void clear_counters(const Call& call, Counters which, std::function<void()> next) {
  const rules::Limit& limit = limit_in(call);
  engine::Job job;
  job.policy = call.book->find(limit.name.id);
  job.plan.reset(*call.book, store::Action::refund);
  // A reset that came to pass long after it was asked for would wipe out what has been used since.
  job.plan.require_redis();
  const auto claim = [&](const rules::Limit& counted, std::int64_t units) {
    const Attributes given = call.attributes;
    for (const std::string& name : limit.per)
      job.plan.add_value(std::ranges::find(given, name, &Attribute::name)->value());
    job.plan.add_claim(counted, 1, units);
  };
  if (which == Counters::use_and_ban) {
    for (const rules::Limit* counted : counters_of(call, limit)) claim(*counted, algorithms::max_used);
  }
  if (limit.ban) claim(*limit.ban, 1);

  std::vector<rules::KeyId> keys;
  keys.reserve(job.plan.claims().size());
  for (std::size_t i = 0; i < job.plan.claims().size(); ++i) keys.push_back(job.plan.key_id(i));
  decide(call, job, [call, keys, next = std::move(next)](const Decision& decision) {
    if (!reached_the_store(call, decision)) {
      call.respond(unconfirmed());
    } else if (keys.empty() || call.office.board() == nullptr) {
      next();
    } else {
      announce_reset(call, keys, next);
    }
  });
}

void reset(const Call& call) {
  const rules::Policy& policy = policy_in(call);
  if (policy.breaker != nullptr && policy.limits.empty()) {
    reset_breaker(call);
    return;
  }
  const rules::Limit& limit = limit_in(call);
  if (call.option("key"))
    throw Error("a hash does not lead to a limit's counters; give the key's attributes");
  if (limit.slots() != nullptr) {
    throw Error(
        fmt::format("{} counts calls under way, which end when they are reported or their tickets lapse; "
                    "to make room, set it higher",
                    quote(call.name)));
  }
  const rules::PackedValues values = key_in(call, limit.per, limit.tested);
  clear_counters(call, Counters::use_and_ban, [call, &limit, values] {
    engine::Engine& engine = call.office.engine();
    const engine::Order key{.key = limit.per.empty()
                                       ? std::nullopt
                                       : std::optional{engine::Order::key_of(limit, values.bytes())}};
    const engine::KeyLabel label = engine::label_of(limit.per, values.bytes());
    note_change(call, key.key_text(), label, "reset");
    call.respond(document_of(
        {{"reset", {{"name", call.name}, {"key", key.key_text()}, {"attributes", attributes_of(label)}}},
         {"still_banned", engine.orders().on(limit, values.bytes()).ban.has_value()}}));
  });
}

}  // namespace penstock::server::admin
