#include "engine/log_writer.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>

namespace penstock::engine {
namespace {

/// Not through stdio, whose lock a stuck write would keep from the rest of the program.
bool write_whole_line(int descriptor, std::string_view line) {
  while (!line.empty()) {
    const ssize_t written = ::write(descriptor, line.data(), line.size());
    if (written >= 0) {
      line.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

/// A reader that has gone then fails this thread's writes, and does not end the program.
void block_broken_pipe_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

LogWriter& LogWriter::standard_error() {
  struct Owner {
    pid_t process = ::getpid();
    std::shared_ptr<LogWriter> writer = std::make_shared<LogWriter>(STDERR_FILENO);
  };
  // Never destroyed, since an engine with static lifetime may log after any destructor of ours.
  static std::atomic<const Owner*> current = [] {
    std::atexit([] { standard_error().flush_for_exit(); });
    return new Owner;
  }();
  // A forked child needs a writer of its own, as it lacks the thread that may hold the parent's lock.
  if (const Owner* inherited = current; inherited->process != ::getpid()) {
    const Owner* const own = new Owner;
    if (!current.compare_exchange_strong(inherited, own)) delete own;
  }
  return *current.load()->writer;
}

void LogWriter::write(Format format, LogLevel level, std::string_view message) {
  std::string line = format(level, message);
  std::unique_lock lock{mutex_};
  format_ = format;
  if (waiting_bytes_ < max_waiting_bytes) {
    waiting_bytes_ += line.size();
    waiting_.push_back(std::move(line));
  } else {
    ++dropped_;
  }
  start_thread();
  if (exit_deadline_) wait_until_written(lock);
}

void LogWriter::flush_for_exit() {
  std::unique_lock lock{mutex_};
  if (!exit_deadline_) exit_deadline_ = std::chrono::steady_clock::now() + time_to_flush;
  start_thread();
  wait_until_written(lock);
}

std::uint64_t LogWriter::dropped() const {
  const std::scoped_lock lock{mutex_};
  return dropped_;
}

void LogWriter::start_thread() {
  if (thread_runs_ || waiting_.empty()) return;
  try {
    std::thread{[self = shared_from_this()] { self->write_waiting_lines(); }}.detach();
    thread_runs_ = true;
  } catch (const std::system_error&) {
    // The system has no thread to spare. The lines wait for the next attempt.
    return;
  }
}

void LogWriter::write_waiting_lines() {
  block_broken_pipe_signal();
  std::unique_lock lock{mutex_};
  const auto write_unlocked = [&](std::string_view line) {
    lock.unlock();
    const bool written = write_whole_line(descriptor_, line);
    lock.lock();
    return written;
  };
  while (!waiting_.empty()) {
    const std::string line = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= line.size();
    if (!write_unlocked(line)) {
      ++dropped_;
    } else if (const std::uint64_t dropped = dropped_; dropped > dropped_and_logged_) {
      const std::string notice = fmt::format(
          "{} lines of this log were dropped, as they could not be written", dropped - dropped_and_logged_);
      if (write_unlocked(format_(LogLevel::error, notice))) dropped_and_logged_ = dropped;
    }
  }
  thread_runs_ = false;
  idle_.notify_all();
}

void LogWriter::wait_until_written(std::unique_lock<std::mutex>& lock) {
  idle_.wait_until(lock, *exit_deadline_, [this] { return !thread_runs_; });
}

}  // namespace penstock::engine
