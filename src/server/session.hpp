#pragma once

#include <chrono>
#include <functional>

namespace penstock::server {

using Steady = std::chrono::steady_clock;

/// One client's connection, in whatever protocol, as its worker sees it.
class Session {
 public:
  virtual ~Session() = default;

  /// The session calls `ended` as its last act, and may be destroyed from within it.
  virtual void start(std::function<void()> ended) = 0;
  /// Called often enough to time a client out. Never ends the session before returning.
  virtual void tick(Steady::time_point now) = 0;
  /// Answers what has been asked, by `deadline`, and ends. Never ends the session before returning.
  virtual void drain(Steady::time_point deadline) = 0;
};

}  // namespace penstock::server
