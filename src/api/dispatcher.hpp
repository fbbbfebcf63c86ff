#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <penstock/decision.hpp>
#include <span>

#include "engine/engine.hpp"

namespace penstock::api {

/// Gets plans from any of a program's threads to the engine's lane, and their answers back.
///
/// One thread at a time runs the event loop. A blocking caller that finds it idle runs it for itself, as
/// handing over to another thread and back would double its latency. All else goes to a thread of our own.
class Dispatcher {
 public:
  explicit Dispatcher(engine::Engine& engine);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  /// Waits for every callback.
  ~Dispatcher();

  /// Blocks until `decisions`, which matches `plans`, is filled in. For plans that the engine could not
  /// decide at once. Throws Error when called from a callback, where it could only wait for ever.
  void decide(std::span<const store::Plan> plans, std::span<Decision> decisions);
  /// Either answers now and leaves `done` alone, or takes `done` and calls it later, on our thread.
  [[nodiscard]] std::optional<Decision> decide_later(const store::Plan& plan, DecisionCallback& done);
  /// Calls `done` on our thread after `delay`.
  void hold(const Decision& decision, std::chrono::milliseconds delay, DecisionCallback&& done);
  /// Whether the answers being held are within their bound.
  [[nodiscard]] bool can_hold() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace penstock::api
