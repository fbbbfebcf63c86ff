#pragma once

#include <utility>

namespace penstock::engine {

/// While one exists, the plans that this thread gives to a courier are ones that no caller waits for.
class BackgroundScope {
 public:
  BackgroundScope() : outer_(std::exchange(in_scope, true)) {}
  BackgroundScope(const BackgroundScope&) = delete;
  BackgroundScope& operator=(const BackgroundScope&) = delete;
  ~BackgroundScope() { in_scope = outer_; }

  [[nodiscard]] static bool active() { return in_scope; }

 private:
  static inline thread_local bool in_scope = false;

  bool outer_;
};

}  // namespace penstock::engine
