#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "support/redis_server.hpp"

namespace penstock::support {

/// A private Redis Cluster on loopback, whose primaries hold equal, consecutive ranges of slots.
class RedisCluster {
 public:
  struct Shape {
    std::size_t primaries = 3;
    /// The first so many primaries have one each. They come after all the primaries in nodes().
    std::size_t replicas = 0;
    std::vector<std::string> arguments{};
  };

  /// Returns once every node serves, which Redis puts off for two seconds.
  explicit RedisCluster(const Shape& shape);

  std::deque<RedisServer>& nodes() { return nodes_; }
  RedisServer& operator[](std::size_t index) { return nodes_.at(index); }

  /// Moves a slot as `redis-cli --cluster reshard` does, and calls `halfway` with its keys on both sides.
  static void move_slot(int slot, RedisServer& from, RedisServer& to, const std::function<void()>& halfway);

 private:
  std::deque<RedisServer> nodes_;
};

}  // namespace penstock::support
