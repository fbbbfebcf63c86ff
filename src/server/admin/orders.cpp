// Giving and lifting orders.
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/planner.hpp"
#include "rules/limit_checks.hpp"
#include "rules/limit_rule.hpp"
#include "rules/quantities.hpp"
#include "server/admin/breaker_reset.hpp"
#include "server/admin/handlers.hpp"
#include "server/admin/json.hpp"
#include "server/admin/office.hpp"
#include "server/admin/subject.hpp"
#include "text/quote.hpp"

namespace penstock::server::admin {
namespace {

using engine::Order;
using Stored = engine::Orders::Outcome;

/// Names the option in what `parse` throws.
template <class Parse>
auto parsed_option(const Call& call, std::string_view name, Parse parse)
    -> std::optional<decltype(parse(name))> {
  const std::optional<std::string_view> text = call.option(name);
  try {
    return text ? std::optional{parse(*text)} : std::nullopt;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name, error.what()));
  }
}

rules::KeyId parse_key_hash(std::string_view text) {
  rules::KeyId key;
  std::string bytes;
  if (!absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes) || bytes.size() != key.hash.size())
    throw Error(fmt::format("{} is not a key's hash, which has 16 letters", quote(text)));
  bytes.copy(key.hash.data(), bytes.size());
  return key;
}

/// The order's rule and key. With a hash, the rule need not exist any more.
template <class KeyOf>
Order order_about(const Call& call, Order::Kind kind, std::span<const std::string> per, KeyOf key_of) {
  Order order{kind, call.name, parsed_option(call, "key", parse_key_hash)};
  if (Attributes{call.attributes}.size() == 0) return order;
  if (order.key) throw Error("give a key's attributes or its hash, not both");
  const rules::PackedValues values = key_in(call, per);
  order.key = key_of(values.bytes());
  order.label = engine::label_of(per, values.bytes());
  for (const Attribute& given : Attributes{call.attributes}) {
    if (engine::is_end_of_a_credential(given.name(), given.value()))
      throw Error(fmt::format("{} is only what is shown of a credential; give all of it, or the key's hash",
                              quote(given.value())));
  }
  return order;
}

Order order_on_limit(const Call& call, Order::Kind kind) {
  const rules::Limit& limit = limit_in(call);
  return order_about(call, kind, limit.per,
                     [&](std::string_view values) { return Order::key_of(limit, values); });
}

Order order_on_breaker(const Call& call, Order::Kind kind) {
  const rules::Breaker& breaker = breaker_in(call);
  Order order = order_about(call, kind, breaker.per, [&](std::string_view values) {
    return rules::KeyId::of(breaker.signature, values);
  });
  if (order.key && breaker.per.empty()) throw Error(fmt::format("{} has no keys", quote(call.name)));
  if (order.key && order.label.empty())
    order.label = call.office.engine().breakers().view(breaker, *order.key).label;
  return order;
}

/// Goes on to `next` once the board has the pins.
void pin_then(const Call& call, std::vector<store::Pin> pins, std::function<void()> next,
              std::size_t most = engine::Orders::any_number) {
  const auto finish = [call, most, next = std::move(next)](Stored stored) {
    if (stored == Stored::done) {
      next();
    } else if (stored == Stored::full) {
      call.respond(http::Problem{http::Status::too_many_requests,
                                 fmt::format("there are {} of this kind on single keys already", most)});
    } else {
      call.respond(unconfirmed());
    }
  };
  call.office.engine().orders().change(std::move(pins), call.office.board(), finish, most);
}

std::size_t bound_on(const Order& order) {
  return order.key ? engine::Orders::max_of_a_kind : engine::Orders::any_number;
}

void give(const Call& call, Order order) {
  order.by = call.caller;
  order.given = call.office.engine().clock().now();
  if (const auto length = parsed_option(call, "for", rules::parse_duration)) {
    if (*length < algorithms::min_period || *length > algorithms::max_period)
      throw Error("for must be from 1ms to 366day; for an order with no end, leave it out");
    order.until = order.given + *length;
  }
  pin_then(
      call, {order.pin()},
      [call, order] {
        call.respond(document_of({{"order", json_of(order)}}));
      },
      bound_on(order));
}

using OrderReader = Order (*)(const Call&, Order::Kind);

void lift(const Call& call, Order::Kind kind, OrderReader read,
          std::function<void(const std::optional<Order>&)> done) {
  const engine::Orders& orders = call.office.engine().orders();
  // An order can outlast its rule, and must still be possible to lift.
  std::string name = Order{kind, call.name, parsed_option(call, "key", parse_key_hash)}.name();
  if (Attributes{call.attributes}.size() > 0 || !orders.find(name)) name = read(call, kind).name();

  // Another node may have given it a moment ago.
  pin_then(call, {}, [=, &orders, done = std::move(done)] {
    const std::optional<Order> lifted = orders.find(name);
    if (!lifted) {
      done(lifted);
      return;
    }
    pin_then(call, {{name}}, [call, done, lifted] {
      note_change(call, lifted->key_text(), lifted->label, "released");
      done(lifted);
    });
  });
}

void lift(const Call& call, Order::Kind kind, OrderReader read) {
  lift(call, kind, read, [call](const std::optional<Order>& lifted) {
    call.respond(document_of({{"lifted", lifted ? json_of(*lifted) : Json()}}));
  });
}

/// A hash does not lead to a key's counters, but its order's label does unless that was cut short.
std::optional<Call> with_key_of(Call call, const std::optional<Order>& order) {
  const rules::Limit* limit = call.book->limit(call.name);
  if (!order || limit == nullptr || !order->fits(*call.book)) return std::nullopt;
  rules::PackedValues values;
  for (const auto& [name, value] : order->label) {
    call.attributes.add({name, value});
    values.add(value);
  }
  return order->key == Order::key_of(*limit, values.bytes()) ? std::optional{call} : std::nullopt;
}

/// A window that the rules leave unlimited or closed has the period that an earlier order gave it.
void check_period(const Call& call, const rules::Limit& limit, const rules::Size& size) {
  const rules::Limit& counted =
      rules::counts(limit.rule.rate) ? limit : engine::in_force(call.office.engine(), limit, call.attributes);
  if (Order::keeps_counters(size, counted)) return;
  throw Error(fmt::format(
      "{0} counts in windows of {1}, and another period would give every key a fresh allowance; give a rate "
      "such as {2}, or change the period in the rules",
      quote(call.name), rules::format_duration(counted.rule.rate.period),
      rules::format_rate({size.rate.count, counted.rule.rate.period})));
}

rules::Size size_in(const Call& call, const rules::Limit& limit) {
  const std::optional<Rate> rate = parsed_option(call, "rate", rules::parse_rate);
  const rules::Size size{rate.value_or(Rate{}), parsed_option(call, "burst", rules::parse_count),
                         parsed_option(call, "concurrency", rules::parse_count)};
  if (limit.rule.concurrency && (!size.concurrency || rate || size.burst))
    throw Error(fmt::format("{} is a concurrency limit, so it takes a concurrency alone", quote(call.name)));
  if (!limit.rule.concurrency && (!rate || size.concurrency))
    throw Error(fmt::format("{} is a rate limit, so it takes a rate, such as 5/s", quote(call.name)));

  rules::check_limit({.name = call.name,
                      .rate = size.rate,
                      .algorithm = limit.rule.algorithm,
                      .burst = size.burst,
                      .concurrency = size.concurrency});
  check_period(call, limit, size);
  return size;
}

}  // namespace

void set(const Call& call) {
  Order order = order_on_limit(call, Order::Kind::set);
  order.size = size_in(call, limit_in(call));
  give(call, order);
}

void unset(const Call& call) { lift(call, Order::Kind::set, order_on_limit); }

void ban(const Call& call) {
  const rules::Limit& limit = limit_in(call);
  if (limit.per.empty())
    throw Error(fmt::format("{} has no keys to ban; to admit nothing, set it to 0/s", quote(call.name)));
  if (limit.rule.shadow)
    throw Error(fmt::format("{} is a shadow limit, which never refuses", quote(call.name)));
  if (!call.option("key")) key_in(call, limit.per);
  give(call, order_on_limit(call, Order::Kind::ban));
}

void unban(const Call& call) {
  if (!call.option("key")) key_in(call, limit_in(call).per);
  lift(call, Order::Kind::ban, order_on_limit, [call](const std::optional<Order>& lifted) {
    const std::optional<Call> keyed = call.option("key") ? with_key_of(call, lifted) : call;
    const bool may_have_earned = keyed && limit_in(call).ban;
    const auto respond = [=] {
      call.respond(document_of(
          {{"lifted", lifted ? json_of(*lifted) : Json()}, {"earned_ban_cleared", may_have_earned}}));
    };
    if (!may_have_earned) {
      respond();
      return;
    }
    clear_counters(*keyed, Counters::ban, [=] {
      Call by_attributes = *keyed;
      by_attributes.options.clear();
      const Order ban = order_on_limit(by_attributes, Order::Kind::ban);
      if (!lifted) note_change(call, ban.key_text(), ban.label, "unbanned");
      respond();
    });
  });
}

void trip(const Call& call) { give(call, order_on_breaker(call, Order::Kind::trip)); }

void force_close(const Call& call) { give(call, order_on_breaker(call, Order::Kind::force_close)); }

void reset_breaker(const Call& call) {
  const Order subject = order_on_breaker(call, Order::Kind::trip);
  // It outlasts any opening, so that it also reaches a node that is cut off now.
  engine::Notice notice{.kind = engine::Notice::Kind::breaker_reset,
                        .rule = call.name,
                        .given = call.office.engine().clock().now(),
                        .life = algorithms::max_open_time};
  if (subject.key) notice.keys.push_back(*subject.key);
  const auto respond = [call, subject] {
    const rules::Breaker& breaker = breaker_in(call);
    const auto forced = call.office.engine().orders().on(breaker, subject.key.value_or(breaker.sole_key));
    note_change(call, subject.key_text(), subject.label, "reset");
    call.respond(document_of(
        {{"reset",
          {{"name", call.name}, {"key", subject.key_text()}, {"attributes", attributes_of(subject.label)}}},
         {"still_tripped", forced && forced->kind == Order::Kind::trip}}));
  };
  pin_then(
      call, {notice.pin()}, [call, respond] { once_others_have_heard(call, respond); }, bound_on(subject));
}

void automate(const Call& call) { lift(call, Order::Kind::trip, order_on_breaker); }

}  // namespace penstock::server::admin
