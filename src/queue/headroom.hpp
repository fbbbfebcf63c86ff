#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "redis/io.hpp"

namespace penstock::queue {

/// How near Redis is to its maxmemory. The script knows the numbers.
enum class Memory : std::uint8_t {
  enough,
  low,  ///< The last probe failed, so the queue takes no new jobs.
};

/// Decides when a node's queues probe for free memory in Redis.
///
/// Queues leave `size` bytes below maxmemory unused, because the limits that release their jobs cannot run in
/// a full Redis. CONFIG and INFO may be forbidden, so a probe is two calls: the first takes up that much
/// memory, and the second sees whether Redis is then full, and frees it. They are sent in one write, which
/// Redis handles before it turns to another client. The verdict is stored with the queue, for every node.
class Headroom {
 public:
  static constexpr std::size_t size = std::size_t{2} << 20U;

  /// What this node knows of one queue's Redis.
  struct Reading {
    Memory memory = Memory::enough;
    redis::Steady::time_point probed_at{};
  };

  /// Counts a call that may store `bytes`, and says whether a probe is to go ahead of it.
  [[nodiscard]] bool probe_before(std::size_t bytes, Reading& queue, redis::Steady::time_point now) {
    unprobed_ += bytes;
    // When one queue is short of memory, the others that are growing probably share its Redis.
    const bool in_doubt = queue.memory != Memory::enough || (bytes > 0 && short_at_ > queue.probed_at);
    if (bytes > 0 && unprobed_ >= bytes_between_probes) {
      unprobed_ = 0;
    } else if (!in_doubt || now < queue.probed_at + time_between_probes) {
      return false;
    }
    queue.probed_at = now;
    return true;
  }

  void hear(Memory memory, Reading& queue, redis::Steady::time_point now) {
    queue.memory = memory;
    if (memory != Memory::enough) short_at_ = now;
  }

 private:
  static constexpr std::size_t bytes_between_probes = size / 4;
  static constexpr std::chrono::seconds time_between_probes{1};

  /// A node probes before it first stores anything.
  std::size_t unprobed_ = bytes_between_probes;
  redis::Steady::time_point short_at_;
};

}  // namespace penstock::queue
