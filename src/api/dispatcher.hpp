#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <penstock/decision.hpp>

#include "engine/engine.hpp"

namespace penstock::api {

/// Gets plans from any of a program's threads to the engine's lane, and their answers back.
///
/// One thread at a time runs the event loop. A blocking caller that finds it idle runs it for itself, as
/// handing over to another thread and back would double its latency. All else goes to a thread of our own.
class Dispatcher final : public store::Courier {
 public:
  explicit Dispatcher(engine::Engine& engine);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  /// Waits for every callback.
  ~Dispatcher() override;

  /// Under a Wait it throws Error when called from a callback, where it could only wait for ever.
  [[nodiscard]] std::optional<Decision> submit(const store::Plan& plan, DecisionCallback& done) override;
  /// Calls `done` on our thread after `delay`.
  void hold(const Decision& decision, std::chrono::milliseconds delay, DecisionCallback&& done);
  /// Whether the answers being held are within their bound.
  [[nodiscard]] bool can_hold() const;

 private:
  friend class Wait;
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// A blocking call in progress: make it, start the work, have each answer `arrive`, and `block`. While it
/// exists, a dispatcher knows that this thread has nothing better to do than run the loop. It costs next to
/// nothing if the answers come at once.
class Wait {
 public:
  explicit Wait(std::size_t answers = 1);
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait();

  /// Any thread may call it.
  void arrive();
  void block();

 private:
  friend class Dispatcher::Impl;
  struct Sleeper;

  static inline thread_local Wait* current = nullptr;

  Wait* outer_;
  std::size_t missing_;
  /// Set before any plan goes to another thread. Until then nothing here needs a lock.
  Sleeper* sleeper_ = nullptr;
  Dispatcher::Impl* running_ = nullptr;
};

}  // namespace penstock::api
