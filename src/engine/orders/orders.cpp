#include "engine/orders/orders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::engine {
namespace {

using OrderPointer = std::shared_ptr<const Order>;

std::optional<Orders::Injunction> injunction_of(const OrderPointer& order, Instant now) {
  if (!order || !order->holds_at(now)) return std::nullopt;
  if (!order->until) return Orders::Injunction{order->kind};
  return Orders::Injunction{order->kind, std::chrono::ceil<std::chrono::milliseconds>(*order->until - now)};
}

}  // namespace

Orders::Orders(FleetClock& clock, bool shared, Journal& journal, store::Incidents& incidents, Log log,
               NoticeCallback on_notice)
    : clock_(clock),
      journal_(journal),
      incidents_(incidents),
      log_(std::move(log)),
      on_notice_(std::move(on_notice)),
      known_(!shared) {}

Orders::Ruling Orders::on(const rules::Limit& limit, std::string_view values) const {
  const OrderIndex::OnRule* rule = index_.on(limit.name);
  if (rule == nullptr) return {};
  const algorithms::Micros ahead = skew();
  const Instant now = clock_.roughly_now() + ahead;
  Ruling ruling;
  const auto take_size = [&](const OrderPointer& order) {
    // A reload may have turned a rate into a concurrency, or changed a window's period.
    if (order && order->holds_at(now) && Order::keeps_counters(order->size, limit)) ruling.size = order->size;
  };
  take_size(rule->every_key.size);
  if (values.empty() || !rule->has_keys) return ruling;
  index_.on(limit.name, Order::key_of(limit, values), [&](const OrderIndex::Docket& own) {
    take_size(own.size);
    ruling.ban = injunction_of(own.ban, now);
  });
  return ruling;
}

std::optional<Orders::Injunction> Orders::on(const rules::Breaker& breaker,
                                             const rules::KeyId& circuit) const {
  const OrderIndex::OnRule* rule = index_.on(breaker.name);
  if (rule == nullptr) return std::nullopt;
  const algorithms::Micros ahead = skew();
  const Instant now = clock_.roughly_now() + ahead;
  std::optional<Injunction> for_key;
  if (rule->has_keys)
    index_.on(breaker.name, circuit,
              [&](const OrderIndex::Docket& own) { for_key = injunction_of(own.phase, now); });
  return for_key ? for_key : injunction_of(rule->every_key.phase, now);
}

std::optional<Order> Orders::find(const std::string& name) const {
  const std::scoped_lock lock{mutex_};
  const PinTable::Entry* entry = table_.find(name);
  if (entry == nullptr || !entry->order || !entry->order->holds_at(pin_time())) return std::nullopt;
  return by_the_fleets_clock(*entry->order);
}

std::vector<Order> Orders::in_force(std::size_t most) const {
  std::vector<OrderPointer> found;
  {
    const std::scoped_lock lock{mutex_};
    const Instant now = pin_time();
    for (const auto& [name, entry] : table_.entries()) {
      if (entry.order && entry.order->holds_at(now)) found.push_back(entry.order);
    }
  }
  if (found.size() > most) {
    std::ranges::nth_element(found, found.begin() + static_cast<std::ptrdiff_t>(most), std::greater{},
                             [](const OrderPointer& order) {
                               return std::pair{!order->key, order->given};
                             });
    found.resize(most);
  }
  std::ranges::stable_sort(found, std::greater{}, [](const OrderPointer& order) { return order->given; });
  std::vector<Order> all;
  all.reserve(found.size());
  for (const OrderPointer& order : found) all.push_back(by_the_fleets_clock(*order));
  return all;
}

std::size_t Orders::count(Order::Kind kind) const {
  const std::scoped_lock lock{mutex_};
  return table_.count(static_cast<std::uint8_t>(kind));
}

Instant Orders::last_reset(rules::Name breaker, const rules::KeyId& circuit) const {
  const std::scoped_lock lock{mutex_};
  Instant last{};
  if (table_.count(static_cast<std::uint8_t>(Notice::Kind::breaker_reset)) == 0) return last;
  for (const std::vector<rules::KeyId>& keys : {std::vector<rules::KeyId>{}, std::vector{circuit}}) {
    const PinTable::Entry* entry =
        table_.find(Notice{Notice::Kind::breaker_reset, std::string{breaker.text}, keys}.name());
    if (const auto notice = entry != nullptr ? Notice::of(entry->pin) : std::nullopt)
      last = std::max(last, notice->given - skew());
  }
  return last;
}

void Orders::change(std::vector<store::Pin> pins, store::Board* board, const Callback& done,
                    std::size_t most_of_a_kind) {
  const auto finish = [this, done, most_of_a_kind](Outcome outcome) {
    if (outcome == Outcome::full) {
      incidents_.note(store::Incident::orders_full, [&] {
        return fmt::format("an order was refused, as there are {} of its kind already", most_of_a_kind);
      });
    }
    done(outcome);
  };
  if (board == nullptr) {
    finish(change_here(pins, most_of_a_kind));
    return;
  }
  for (store::Pin& pin : pins) {
    if (pin.until != Instant{}) pin.until += skew();
  }
  const auto intent = pins.empty() ? store::Pinning::Intent::poll : store::Pinning::Intent::change;
  ask(*board, {.intent = intent, .pins = std::move(pins), .most_of_a_kind = most_of_a_kind}, false, finish);
}

void Orders::poll(store::Board* board) {
  const Instant now = clock_.now();
  if (polling_ || (polled_at_ && std::chrono::abs(now - *polled_at_) < time_between_polls)) return;
  polled_at_ = now;
  change_here({}, 0);
  if (board == nullptr) return;
  polling_ = true;
  ask(*board, {}, true, [this](Outcome outcome) { end_poll(outcome); });
}

Instant Orders::pin_time() const {
  // In this order, a step of the clock in between can only make the result early.
  const algorithms::Micros ahead = skew();
  return clock_.now() + ahead;
}

Order Orders::by_the_fleets_clock(Order order) const {
  if (order.until) *order.until -= skew();
  return order;
}

Orders::Outcome Orders::change_here(const std::vector<store::Pin>& pins, std::size_t most_of_a_kind) {
  Changes changes;
  std::unique_lock lock{mutex_};
  drop_ended(changes);
  const bool has_room = table_.has_room(pins, most_of_a_kind);
  if (has_room) {
    for (const store::Pin& pin : pins) apply(pin, changes);
  }
  lock.unlock();
  tell(changes);
  return has_room ? Outcome::done : Outcome::full;
}

void Orders::drop_ended(Changes& changes) {
  const Instant now = pin_time();
  while (const PinTable::Entry* entry = table_.first_ended(now)) apply({entry->pin.name}, changes);
}

void Orders::apply(const store::Pin& pin, Changes& changes) {
  const PinTable::Entry* entry = table_.find(pin.name);
  if (entry != nullptr && entry->pin == pin) {
    table_.confirm(pin.name);
    return;
  }
  const Instant now = pin_time();
  const bool stands = !pin.text.empty() && (pin.until == Instant{} || pin.until > now);
  const OrderPointer old = entry != nullptr ? entry->order : nullptr;
  std::optional<Order> read = Order::of(pin);
  if (read) changes.orders.push_back({by_the_fleets_clock(*read), ""});
  const OrderPointer order = read ? std::make_shared<const Order>(std::move(*read)) : nullptr;

  table_.apply(pin, order);
  if (order) {
    index_.set(*order, order);
  } else if (old) {
    index_.set(*old, nullptr);
    changes.orders.push_back({*old, old->holds_at(now) ? "lifted" : "expired"});
  }
  if (std::optional<Notice> notice = stands ? Notice::of(pin) : std::nullopt) {
    notice->given -= skew();
    changes.notices.push_back(std::move(*notice));
  }
}

void Orders::tell(const Changes& changes) {
  for (const Notice& notice : changes.notices) on_notice_(notice);
  for (const auto& [order, event] : changes.orders) announce(order, event);
}

/// Without an event, it is new.
void Orders::announce(const Order& order, std::string_view event) {
  std::string detail = event.empty() ? order.effect() : "no longer " + order.effect();
  if (event.empty() && order.until > order.given)
    detail += " for " + rules::format_duration(*order.until - order.given);
  if (event.empty()) detail += ", by " + order.by;
  log_(LogLevel::info,
       fmt::format("order{}{}: {}{}{} is {}", event.empty() ? "" : " ", event, quote(order.rule),
                   order.key ? " for key " : "", order.key_text(), detail));
  journal_.add({event.empty() ? order.given : clock_.now(), order.rule, order.key_text(), order.label,
                std::string{event.empty() ? to_string(order.kind) : event}, detail});
}

}  // namespace penstock::engine
