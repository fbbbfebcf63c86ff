#pragma once

#include <chrono>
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

  /// Under a Wait it throws Error when called from a callback, where it could only wait for ever. It throws
  /// nothing else.
  [[nodiscard]] std::optional<Decision> submit(const store::Plan& plan, DecisionCallback& done) override;
  /// Calls `done` on our thread after `delay`.
  void hold(const Decision& decision, std::chrono::milliseconds delay, DecisionCallback&& done);
  /// Whether the answers being held are within their bound.
  [[nodiscard]] bool can_hold() const;
  /// Blocks until every callback has returned, those that callbacks bring about too.
  void wait_until_idle();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace penstock::api
