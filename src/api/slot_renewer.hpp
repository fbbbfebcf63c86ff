#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <penstock/ticket.hpp>
#include <thread>

namespace penstock::api {

/// Renews the slots of calls whose work is still running, so that a long call keeps counting against its
/// concurrency limits. Its thread starts with the first such call. Thread-safe.
class SlotRenewer {
 public:
  SlotRenewer() = default;
  SlotRenewer(const SlotRenewer&) = delete;
  SlotRenewer& operator=(const SlotRenewer&) = delete;
  ~SlotRenewer();

  /// Renews the ticket at every `interval`, until the result is let go.
  [[nodiscard]] std::shared_ptr<void> keep(const Ticket& ticket, std::chrono::microseconds interval);

  /// A renewal from this thread leaves out any probe: one that hangs must lapse, so that another is sent.
  [[nodiscard]] static bool on_its_thread() { return renews_here; }

 private:
  using Time = std::chrono::steady_clock::time_point;
  struct Entry {
    Ticket ticket;
    std::chrono::microseconds interval;
    Time due;
  };
  class Registration;

  void serve();
  void renew_due(std::unique_lock<std::mutex>& lock);

  static inline thread_local bool renews_here = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// One for each thread that is in a call.
  std::list<Entry> entries_;
  /// It stays set when its call ends, so that short calls do not each wake the thread.
  Time wake_at_ = Time::max();
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace penstock::api
