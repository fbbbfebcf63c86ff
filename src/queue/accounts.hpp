// What can be asked about a queue and its jobs, beyond the public types.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <penstock/job.hpp>
#include <penstock/options.hpp>
#include <string>

namespace penstock::queue {

/// Called once, on the queues' thread. Empty if Redis did not answer.
template <class Value>
using Heard = std::function<void(std::optional<Value>)>;

struct Lookup {
  /// False if there is no such job, or no longer.
  bool found = false;
  JobStatus status{};
};

struct Counts {
  std::int64_t waiting = 0;
  std::int64_t running = 0;
  std::int64_t done = 0;  ///< Those still kept, as for `dead`.
  std::int64_t dead = 0;
  std::int64_t bytes = 0;  ///< What counts against `max_bytes`.
  std::chrono::microseconds oldest_waiting{0};
};

struct DeadJob {
  std::string id{};
  Instant died{};
  std::int64_t bytes = 0;
  JobStatus status{};
};

struct Redriven {
  /// Zero for an id that is not a dead job's.
  std::int64_t jobs = 0;
  /// Some were left dead, as the queue is at `max_length` or Redis is short of memory.
  bool full = false;
};

}  // namespace penstock::queue
