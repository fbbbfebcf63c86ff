#include "engine/orders/order_index.hpp"

namespace penstock::engine {
namespace {

/// Shared by all engines, so that a serial names one copy of one engine's orders.
std::atomic<std::uint64_t> last_index_serial{0};

}  // namespace

std::shared_ptr<const Order>& OrderIndex::Docket::place_of(Order::Kind kind) {
  if (kind == Order::Kind::set) return size;
  return kind == Order::Kind::ban ? ban : phase;
}

OrderIndex::OrderIndex() : rules_(std::make_shared<const Rules>(Rules{++last_index_serial})) {
  serial_ = rules_->serial;
}

const OrderIndex::OnRule* OrderIndex::on(rules::Name rule) const {
  thread_local std::shared_ptr<const Rules> at_hand;
  if (!at_hand || at_hand->serial != serial_.load(std::memory_order_acquire)) {
    const std::scoped_lock lock{rules_mutex_};
    at_hand = rules_;
  }
  const auto found = at_hand->by_id.find(rule.id);
  return found == at_hand->by_id.end() ? nullptr : &found->second;
}

void OrderIndex::set(const Order& subject, std::shared_ptr<const Order> order) {
  const std::size_t rule = rules::intern(subject.rule).id;
  const auto found = rules_->by_id.find(rule);
  OnRule orders = found == rules_->by_id.end() ? OnRule{} : found->second;
  if (!subject.key) {
    orders.every_key.place_of(subject.kind) = std::move(order);
    publish(rule, std::move(orders));
    return;
  }

  Shard& shard = shard_of(*subject.key);
  std::size_t& keys = keys_of_rule_[rule];
  {
    const std::scoped_lock lock{shard.mutex};
    const auto [docket, is_new] = shard.dockets.try_emplace({rule, *subject.key});
    if (is_new) ++keys;
    docket->second.place_of(subject.kind) = std::move(order);
    if (docket->second.empty()) {
      shard.dockets.erase(docket);
      --keys;
    }
  }
  if (orders.has_keys == (keys > 0)) return;
  orders.has_keys = keys > 0;
  publish(rule, std::move(orders));
}

void OrderIndex::publish(std::size_t rule, OnRule orders) {
  Rules next{++last_index_serial, rules_->by_id};
  if (orders.has_keys || !orders.every_key.empty()) {
    next.by_id[rule] = std::move(orders);
  } else {
    next.by_id.erase(rule);
  }
  const std::scoped_lock lock{rules_mutex_};
  rules_ = std::make_shared<const Rules>(std::move(next));
  serial_ = rules_->serial;
  any_ = !rules_->by_id.empty();
}

}  // namespace penstock::engine
