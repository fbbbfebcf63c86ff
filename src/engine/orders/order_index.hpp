#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "engine/orders/order.hpp"

namespace penstock::engine {

/// Finds the orders on a rule or a key, for requests. Any thread may read it while one changes it.
///
/// Orders on every key of a rule are few, so each thread keeps a copy of them and takes no lock. Orders on
/// one key can be very many, so they are changed in place, in shards.
class OrderIndex {
 public:
  /// The orders on one key, or on every key of a rule.
  struct Docket {
    std::shared_ptr<const Order> size{};
    std::shared_ptr<const Order> ban{};
    std::shared_ptr<const Order> phase{};

    std::shared_ptr<const Order>& place_of(Order::Kind kind);
    [[nodiscard]] bool empty() const { return !size && !ban && !phase; }
  };
  struct OnRule {
    Docket every_key{};
    bool has_keys = false;  ///< Whether any order is on one key.
  };

  OrderIndex();

  [[nodiscard]] bool any() const { return any_.load(std::memory_order_relaxed); }
  /// Null if it has no orders. Valid until this thread next calls it on any index.
  [[nodiscard]] const OnRule* on(rules::Name rule) const;
  /// Calls `use` with the key's docket, if it has one, under a lock.
  template <class Use>
  void on(rules::Name rule, const rules::KeyId& key, const Use& use) const {
    Shard& shard = shard_of(key);
    const std::scoped_lock lock{shard.mutex};
    const auto found = shard.dockets.find({rule.id, key});
    if (found != shard.dockets.end()) use(found->second);
  }

  /// Puts `order` in the place of one like `subject`, or with null empties that place.
  void set(const Order& subject, std::shared_ptr<const Order> order);

 private:
  struct Rules {
    std::uint64_t serial = 0;
    absl::flat_hash_map<std::size_t, OnRule> by_id{};
  };
  struct alignas(64) Shard {
    std::mutex mutex;
    absl::flat_hash_map<std::pair<std::size_t, rules::KeyId>, Docket> dockets;
  };

  Shard& shard_of(const rules::KeyId& key) const {
    return shards_[static_cast<std::uint8_t>(key.hash.back()) % shards_.size()];
  }
  void publish(std::size_t rule, OnRule orders);

  std::atomic<bool> any_{false};
  std::atomic<std::uint64_t> serial_{0};
  mutable std::mutex rules_mutex_;
  std::shared_ptr<const Rules> rules_;
  absl::flat_hash_map<std::size_t, std::size_t> keys_of_rule_;
  mutable std::array<Shard, 64> shards_;
};

}  // namespace penstock::engine
