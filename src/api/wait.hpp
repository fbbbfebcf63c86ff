#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <utility>

namespace penstock::api {

/// A blocking call in progress: make it, start the work, and `block`. It counts the plans that this thread
/// gives to a dispatcher, and those that their callbacks give in turn, and is over when all have been
/// answered. It costs next to nothing if the answers come at once.
///
/// Its destructor blocks too, so callbacks may refer to whatever was declared before it, even if the call
/// throws part-way. A callback that throws leaves its result unwritten.
class Wait {
 public:
  /// An event loop that a blocking caller has taken.
  class Loop {
   public:
    /// Runs until the wait is over.
    virtual void run_and_hand_back(const Wait& wait) noexcept = 0;

   protected:
    ~Loop() = default;
  };

  /// Hides this thread's Wait from the callbacks of a loop, for as long as it exists.
  class Hidden {
   public:
    Hidden() : wait_(std::exchange(innermost, nullptr)) {}
    Hidden(const Hidden&) = delete;
    Hidden& operator=(const Hidden&) = delete;
    ~Hidden() { innermost = wait_; }

   private:
    Wait* wait_;
  };

  Wait() : outer_(std::exchange(innermost, this)) {}
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait() {
    block();
    innermost = outer_;
  }

  void block() {
    if (loop_ != nullptr) std::exchange(loop_, nullptr)->run_and_hand_back(*this);
    if (sleeper_ != nullptr) sleep();
  }

  // The rest is for a dispatcher.

  /// Null unless this thread is in a blocking call.
  [[nodiscard]] static Wait* current() { return innermost; }
  [[nodiscard]] const Loop* loop() const { return loop_; }
  void take(Loop& loop) { loop_ = &loop; }
  /// Before any of its plans goes to another thread.
  void share();
  void add_plan() { ++plans_; }
  /// The Wait may be gone once this returns.
  void end_plan();
  [[nodiscard]] bool over() const { return plans_ == 0; }

 private:
  /// One for each thread, as it must outlast a Wait that is being woken.
  struct Sleeper {
    std::mutex mutex;
    std::condition_variable woken;
  };

  void sleep();

  static inline thread_local Wait* innermost = nullptr;

  Wait* outer_;
  std::atomic<std::size_t> plans_{0};
  Sleeper* sleeper_ = nullptr;
  Loop* loop_ = nullptr;
};

}  // namespace penstock::api
