#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <penstock/options.hpp>
#include <vector>

#include "store/store.hpp"

namespace penstock::store {

/// State in this process, in shards that each have a lock. Shards drop their full counters as they are used.
class MemoryStore final : public Store {
 public:
  /// An empty clock is the system's.
  MemoryStore(std::size_t max_keys, Clock clock);
  ~MemoryStore() override;

  Fallback* fallback() override { return nullptr; }
  Decision apply(const Demand& demand);
  std::optional<Decision> try_apply(const Plan& plan) override { return apply(plan.demand()); }
  std::unique_ptr<Lane> open_lane(boost::asio::io_context& /*loop*/) override { return nullptr; }

  /// Drops every counter that is back to full.
  void sweep();
  /// The same for a part of them, and a different part each time.
  void sweep_next_shard();
  [[nodiscard]] Instant now() const;
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Shard;
  class Visit;

  [[nodiscard]] bool full() const { return size_.load(std::memory_order_relaxed) >= max_keys_; }
  Shard& shard_of(const Claim& claim);
  void sweep(Shard& shard, Instant now);

  std::size_t max_keys_;
  Clock clock_;
  std::vector<Shard> shards_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> shards_swept_{0};
};

}  // namespace penstock::store
