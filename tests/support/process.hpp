#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/scratch.hpp"

namespace penstock::support {

/// A child process, found on PATH, whose output goes to files. It dies with this object or this thread.
class Process {
 public:
  /// `environment` holds NAME=VALUE entries to add.
  explicit Process(std::vector<std::string> command, std::vector<std::string> environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void signal(int number) const;
  [[nodiscard]] bool running();
  /// The exit status, or 128 plus the signal that ended it.
  int wait();

  /// What it has written so far.
  [[nodiscard]] std::string out() const { return read_file(files_.path() / "out"); }
  [[nodiscard]] std::string err() const { return read_file(files_.path() / "err"); }
  /// Whether that text comes to be on standard error, which a thread of the process may write later.
  [[nodiscard]] bool logs(const std::string& text) const;

 private:
  void reap(int options);

  Scratch files_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

Finished run(std::vector<std::string> command, std::vector<std::string> environment = {});

/// Polls for something that another process or thread is to bring about. False if it has not in time.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::milliseconds patience = std::chrono::seconds{20});

/// A loopback port that nothing listens on.
std::uint16_t free_port();

}  // namespace penstock::support
