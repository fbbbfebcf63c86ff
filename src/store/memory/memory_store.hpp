#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <penstock/options.hpp>
#include <vector>

#include "store/memory/local_clock.hpp"
#include "store/step.hpp"
#include "store/store.hpp"

namespace penstock::store {

/// State in this process, in shards that each have a lock. Shards drop their full counters as they are used.
class MemoryStore final : public Store {
 public:
  /// An empty clock is the system's.
  MemoryStore(std::size_t max_keys, Clock clock,
              std::shared_ptr<Incidents> incidents = std::make_shared<Incidents>());
  ~MemoryStore() override;

  Fallback* fallback() override { return nullptr; }
  MemoryStore* in_memory() override { return this; }
  Decision apply(const Demand& demand);
  /// The same for one claim on a bucket.
  Decision apply_to_bucket(Action action, const Claim& claim);
  std::optional<Decision> try_apply(const Plan& plan) override { return apply(plan.demand()); }
  std::unique_ptr<Lane> open_lane(boost::asio::io_context& /*loop*/) override { return nullptr; }

  /// Drops the counters that are back to full from the next part of the store. False after the last part.
  bool sweep_next_shard();
  /// Has `visit` read or change one counter. It must not call the store.
  void with_counter(const Claim& claim, const std::function<void(const Counter&, Instant now)>& visit);
  [[nodiscard]] Instant now() const { return clock_.now(); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Shard;
  class Visit;

  [[nodiscard]] bool full() const { return size_.load(std::memory_order_relaxed) >= max_keys_; }
  [[nodiscard]] bool has_room_for(Shard& shard, const Claim& claim) const;
  Shard& shard_of(const Claim& claim);
  Decision apply_to_any(const Demand& demand);
  void count_added(std::size_t keys);
  void sweep_if_due(Shard& shard, Instant now);
  void sweep(Shard& shard, Instant now);

  std::size_t max_keys_;
  LocalClock clock_;
  std::size_t shard_count_;
  std::vector<Shard> shards_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> shards_swept_{0};
};

}  // namespace penstock::store
