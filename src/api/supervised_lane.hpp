#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <penstock/decision.hpp>
#include <string_view>
#include <vector>

#include "api/wait.hpp"
#include "engine/engine.hpp"

namespace penstock::api {

/// Runs an event loop and its lane so that no exception escapes, and every plan gets its answer.
///
/// An exception that passes through a lane, such as bad_alloc, leaves it with calls that will never end. So
/// the callbacks are kept here: the lane is then replaced, and its plans are answered `unavailable`.
/// One thread at a time may use it.
class SupervisedLane {
 public:
  /// Throws Error if the store rejects the lane. The memory store has none, and leaves only the loop to run.
  SupervisedLane(engine::Engine& engine, boost::asio::io_context& loop);

  /// As Lane::submit. A plan that is answered later counts for `wait`, which may be null.
  [[nodiscard]] std::optional<Decision> submit(const store::Plan& plan, DecisionCallback& done,
                                               Wait* wait) noexcept;
  /// Calls `done`, logging any exception, and then ends one plan of `wait`.
  void answer(DecisionCallback&& done, const Decision& decision, Wait* wait) noexcept;
  /// The wait whose plan is being answered, which further plans from that callback count for.
  [[nodiscard]] Wait* answering_for() const { return answering_for_; }

  /// Handles the events that are ready, and says whether there were any.
  bool poll() noexcept;
  /// Waits for one event.
  void run_one() noexcept;

  [[nodiscard]] bool has_store() const { return has_store_; }
  [[nodiscard]] bool idle() const { return !broken_ && (!lane_ || lane_->idle()); }
  [[nodiscard]] bool connecting() const { return lane_ && !lane_->ready(); }

 private:
  /// A slot in the table of plans that the lane has. The lane's bound on waiting plans bounds the table.
  struct Pending {
    DecisionCallback done{};
    Wait* wait = nullptr;
    std::size_t next_free = 0;
  };

  Pending remove(std::size_t slot);
  void answer_slot(std::size_t slot, const Decision& decision);
  void note_break();
  void note_exception(std::string_view source);
  /// Replaces a lane that is broken, or that could not be opened last time.
  void repair();

  engine::Engine& engine_;
  boost::asio::io_context& loop_;
  std::vector<Pending> pending_;
  /// The size of the table if no slot is free.
  std::size_t first_free_ = 0;
  Wait* answering_for_ = nullptr;
  bool broken_ = false;
  std::chrono::steady_clock::time_point next_log_;
  std::chrono::steady_clock::time_point next_reopening_;
  std::unique_ptr<store::Lane> lane_;
  bool has_store_;
};

}  // namespace penstock::api
