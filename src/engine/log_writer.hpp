#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <penstock/options.hpp>
#include <string>
#include <string_view>

namespace penstock::engine {

/// Writes lines from a thread of its own, so that a log which nobody reads holds up no caller. The thread
/// runs only while there are lines, and shares ownership, as it may be stuck in a write for ever.
/// Thread-safe.
class LogWriter : public std::enable_shared_from_this<LogWriter> {
 public:
  /// Makes a whole line, with its line feed.
  using Format = std::string (*)(LogLevel level, std::string_view message);

  /// While this much is waiting, further lines are dropped.
  static constexpr std::size_t max_waiting_bytes = std::size_t{1} << 20U;
  static constexpr std::chrono::seconds time_to_flush{2};

  /// The whole process's. It is flushed when the process exits.
  static LogWriter& standard_error();

  /// It must be owned by a shared_ptr. It never closes the descriptor.
  explicit LogWriter(int descriptor) : descriptor_(descriptor) {}

  void write(Format format, LogLevel level, std::string_view message);
  /// Waits until every line is written, for time_to_flush at most. Later lines share what is left of that
  /// time, since the process may end as soon as `write` returns.
  void flush_for_exit();
  /// Lines that found no room, or that the descriptor refused.
  [[nodiscard]] std::uint64_t dropped() const;

 private:
  void start_thread();
  void write_waiting_lines();
  void wait_until_written(std::unique_lock<std::mutex>& lock);

  int descriptor_;
  mutable std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<std::string> waiting_;
  std::size_t waiting_bytes_ = 0;
  bool thread_runs_ = false;
  std::optional<std::chrono::steady_clock::time_point> exit_deadline_;

  std::uint64_t dropped_ = 0;
  /// How many of those the log has been told of.
  std::uint64_t dropped_and_logged_ = 0;
  /// That of the latest line, for the line about dropped ones.
  Format format_ = nullptr;
};

}  // namespace penstock::engine
