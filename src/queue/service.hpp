#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.hpp"
#include "queue/accounts.hpp"
#include "queue/handover.hpp"
#include "queue/parcel.hpp"

namespace penstock::queue {

/// An engine's queues. All their work is done on one thread, which connects to Redis once it has any.
///
/// Thread-safe. A `queue` is one from the engine's rules. Each callback is called once, on that thread or
/// before the call returns, and must not block. On the memory store, every answer is that Redis did not
/// answer.
class Service {
 public:
  using ConsumerId = std::uint64_t;
  static constexpr std::int64_t max_dead_listed = 1000;

  explicit Service(engine::Engine& engine);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  /// Waits for every callback, and for running jobs to end or for the deadline of `drain`.
  ~Service();

  /// Why the queue cannot be used at all, if it cannot: the engine has no Redis.
  [[nodiscard]] std::optional<std::string> obstacle(const rules::Queue& queue) const;

  void submit(Parcel parcel, SubmissionCallback done);
  /// Waits up to `wait` for the job to end.
  void status(const rules::Queue& queue, std::string_view id, std::chrono::milliseconds wait,
              Heard<Lookup> done);

  /// Those of the whole fleet.
  void counts(const rules::Queue& queue, Heard<Counts> done);
  /// Oldest first: up to `count`, and at most `max_dead_listed`, after the first `skip`.
  void dead(const rules::Queue& queue, std::int64_t skip, std::int64_t count,
            Heard<std::vector<DeadJob>> done);
  /// Puts one dead job, or without an id all of them, at the back of the queue with their attempts unspent.
  void redrive(const rules::Queue& queue, std::optional<std::string_view> id, Heard<Redriven> done);

  /// From now on, posts the jobs of every queue that has `deliver_to`, whatever reloads bring.
  void deliver_all();
  /// Takes no more jobs and ends every wait. Jobs still running at the deadline are left to lapse.
  void drain(Steady::time_point deadline);

  /// Drains, and waits until the calls made so far have had their callbacks. Gives how many calls there had
  /// been when it began. The service still takes calls afterwards.
  std::uint64_t finish_calls();

  /// Without a handler, it posts the jobs to the queue's `deliver_to`.
  ConsumerId consume(const rules::Queue& queue, std::size_t concurrency, Handler handler);
  /// Calls `done` once its running jobs have ended.
  void stop(ConsumerId consumer, std::function<void()> done);

  /// Whether this is the queues' thread, where waiting for a callback would never end.
  [[nodiscard]] bool on_its_thread() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// Blocks for the answer of one of Service's calls:
/// `await<std::optional<Counts>>([&](auto done) { service.counts(queue, done); })`.
template <class Value, class Start>
Value await(Start start) {
  const auto promise = std::make_shared<std::promise<Value>>();
  std::future<Value> future = promise->get_future();
  start([promise](Value value) { promise->set_value(std::move(value)); });
  return future.get();
}

}  // namespace penstock::queue
