#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "store/redis/batcher.hpp"
#include "store/redis/redis_board.hpp"
#include "store/redis/redis_store.hpp"
#include "store/redis/relay.hpp"

namespace penstock::store {

/// A lane to Redis. It turns plans into tasks, and sees that each plan gets one answer, whatever befalls
/// them.
class RedisLane final : public Lane, private Batcher::Listener {
 public:
  /// Past this many waiting plans, more are refused as overload.
  static constexpr std::size_t max_waiting = 65536;

  RedisLane(RedisStore& store, redis::Loop& loop)
      : store_(store), batcher_(store, loop, *this), board_(store, batcher_.client()) {}

  std::optional<Decision> submit(const Plan& plan, DecisionCallback& done) override;
  [[nodiscard]] bool idle() const override {
    return waiting_ == 0 && !batcher_.about_to_send() && batcher_.deliveries_under_way() == 0;
  }
  [[nodiscard]] bool ready() const override { return batcher_.health().status == redis::Status::ready; }
  void settle() override;
  Board& board() override { return board_; }
  Workload take_workload() override { return batcher_.take_workload(); }

 private:
  void on_decided(Batch& batch, Steady::duration travel) override;
  void on_mishap(const Task& task, Recipient& recipient, Batcher::Mishap mishap, Batcher::Fate fate) override;
  void on_delivered() override;

  /// Sends what Redis has yet to be told of the task's keys. False if Redis is failing, and cannot be told.
  bool settle_ahead_of(const Task& task);
  /// The answer to a task that Redis has not decided. `has_begun` if Redis has other claims of its request.
  Decision answer_after(const Task& task, Batcher::Mishap mishap, Batcher::Fate fate, bool has_begun);
  void pass_leg(Relay& relay, const Task& leg, Batcher::Mishap mishap, Batcher::Fate fate);

  /// As submit does.
  std::optional<Decision> start(const Task& task, DecisionCallback& done);
  [[nodiscard]] bool needs_relay(const Task& task);
  /// The decision, unless the relay now waits for a leg.
  std::optional<Decision> advance(Relay& relay);
  void resume(Relay& relay);
  void answer(const DecisionCallback& done, const Decision& decision);

  void give_back(const Task& taken, std::span<const Instant> marks, bool with_slots);
  void restock(const Plan& plan);
  /// For a task of one claim that nobody waits for.
  void run_errand(Task task);

  RedisStore& store_;
  std::size_t waiting_ = 0;
  bool settles_all_ = false;
  std::size_t tags_settled_ = 0;
  std::deque<Relay> relays_;
  std::vector<Relay*> spare_relays_;
  Batcher batcher_;
  RedisBoard board_;
};

}  // namespace penstock::store
