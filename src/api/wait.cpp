#include "api/wait.hpp"

namespace penstock::api {

void Wait::share() {
  thread_local Sleeper sleeper;
  if (sleeper_ == nullptr) sleeper_ = &sleeper;
}

void Wait::end_plan() {
  Sleeper* sleeper = sleeper_;
  if (sleeper == nullptr) {
    --plans_;
    return;
  }
  const std::scoped_lock lock{sleeper->mutex};
  if (--plans_ == 0) sleeper->woken.notify_one();
}

void Wait::sleep() {
  std::unique_lock lock{sleeper_->mutex};
  sleeper_->woken.wait(lock, [this] { return over(); });
  sleeper_ = nullptr;
}

}  // namespace penstock::api
