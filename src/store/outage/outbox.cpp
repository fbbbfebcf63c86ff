#include "store/outage/outbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

namespace penstock::store {

Outbox::Outbox() {
  std::random_device random;
  node_ = std::uniform_int_distribution<std::uint64_t>{}(random);
}

CallId Outbox::open(Tag tag) {
  const std::scoped_lock lock{mutex_};
  CallId id{.number = ++last_number_};
  if (spare_keys_.empty()) spare_keys_.push_back(KeyId::of("call\n", fmt::format("{} {}", node_, id.number)));
  id.key = spare_keys_.back();
  id.key.tag = tag;
  spare_keys_.pop_back();
  open_.emplace(id.number, nullptr);
  return id;
}

std::shared_ptr<const Delivery> Outbox::keep(Delivery delivery) {
  const std::scoped_lock lock{mutex_};
  const std::int64_t number = delivery.id.number;
  for (const Write& write : delivery.writes) {
    auto& numbers = numbers_by_key_[write.claim.key];
    if (numbers.empty() || numbers.back() != number) numbers.push_back(number);
  }
  ++size_;
  return open_.at(number) = std::make_shared<const Delivery>(std::move(delivery));
}

std::shared_ptr<const Delivery> Outbox::close(const CallId& id) {
  const std::scoped_lock lock{mutex_};
  auto call = open_.extract(id.number);
  if (call.empty()) return nullptr;
  spare_keys_.push_back(id.key);
  if (!call.mapped()) return nullptr;
  for (const Write& write : call.mapped()->writes) {
    auto& numbers = numbers_by_key_[write.claim.key];
    if (auto* const found = std::ranges::find(numbers, id.number); found != numbers.end())
      numbers.erase(found);
    if (numbers.empty()) numbers_by_key_.erase(write.claim.key);
  }
  --size_;
  return std::move(call.mapped());
}

Outbox::Deliveries Outbox::for_key(const Fingerprint& key) const {
  if (size() == 0) return {};
  const std::scoped_lock lock{mutex_};
  const auto found = numbers_by_key_.find(key);
  if (found == numbers_by_key_.end()) return {};
  Deliveries deliveries;
  for (const std::int64_t number : found->second) deliveries.push_back(open_.at(number));
  std::ranges::sort(deliveries, {}, [](const auto& delivery) { return delivery->id.number; });
  return deliveries;
}

Outbox::Deliveries Outbox::for_tag(Tag tag, std::size_t most) const {
  const std::scoped_lock lock{mutex_};
  Deliveries deliveries;
  for (const auto& [number, delivery] : open_) {
    if (deliveries.size() == most) break;
    if (delivery && delivery->id.key.tag == tag) deliveries.push_back(delivery);
  }
  return deliveries;
}

}  // namespace penstock::store
