#include "support/redis_cluster.hpp"

#include <algorithm>
#include <stdexcept>

namespace penstock::support {
namespace {

constexpr std::size_t slots = 16384;

std::string id_of(RedisServer& node) { return node.call({"CLUSTER", "MYID"}).at(0); }

bool says(RedisServer& node, const std::string& question, const std::string& text) {
  return node.call({"CLUSTER", question}).at(0).find(text) != std::string::npos;
}

void await(RedisServer& node, const std::function<bool()>& condition) {
  if (!eventually(condition)) throw std::runtime_error("the Cluster did not form: " + node.process().out());
}

}  // namespace

RedisCluster::RedisCluster(const Shape& shape) {
  std::vector<std::string> arguments{"--cluster-enabled", "yes", "--repl-diskless-sync", "no"};
  arguments.insert(arguments.end(), shape.arguments.begin(), shape.arguments.end());
  for (std::size_t i = 0; i < shape.primaries + shape.replicas; ++i) {
    RedisServer& node = nodes_.emplace_back(arguments);
    node.call({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(i + 1)});
    if (i < shape.primaries) {
      std::vector<std::string> command{"CLUSTER", "ADDSLOTS"};
      for (std::size_t slot = slots * i / shape.primaries; slot < slots * (i + 1) / shape.primaries; ++slot) {
        command.push_back(std::to_string(slot));
      }
      node.call(command);
    }
    // Introducing every pair is quicker than gossip.
    for (std::size_t j = 0; j < i; ++j) {
      node.call({"CLUSTER", "MEET", "127.0.0.1", std::to_string(nodes_[j].port())});
    }
  }

  for (std::size_t i = 0; i < shape.replicas; ++i) {
    RedisServer& replica = nodes_[shape.primaries + i];
    const std::string primary = id_of(nodes_[i]);
    await(replica, [&] { return says(replica, "NODES", primary); });
    replica.call({"CLUSTER", "REPLICATE", primary});
    await(replica, [&] { return replica.info("master_link_status") == "up"; });
    for (RedisServer& node : nodes_) await(node, [&] { return says(node, "NODES", "slave " + primary); });
  }
  for (RedisServer& node : nodes_) {
    await(node, [&] { return says(node, "INFO", "state:ok\r\ncluster_slots_assigned:16384"); });
  }
}

void RedisCluster::move_slot(int slot, RedisServer& from, RedisServer& to,
                             const std::function<void()>& halfway) {
  const std::string number = std::to_string(slot);
  const auto move_keys = [&](std::int64_t most) {
    const std::vector<std::string> keys =
        from.call({"CLUSTER", "GETKEYSINSLOT", number, std::to_string(most)});
    std::vector<std::string> command{"MIGRATE", "127.0.0.1", std::to_string(to.port()), "", "0",
                                     "20000",   "KEYS"};
    command.insert(command.end(), keys.begin(), keys.end());
    if (!keys.empty()) from.call(command);
    return !keys.empty();
  };
  to.call({"CLUSTER", "SETSLOT", number, "IMPORTING", id_of(from)});
  from.call({"CLUSTER", "SETSLOT", number, "MIGRATING", id_of(to)});
  move_keys(from.number({"CLUSTER", "COUNTKEYSINSLOT", number}) / 2);
  halfway();
  while (move_keys(100)) {
  }
  for (RedisServer* node : {&to, &from}) node->call({"CLUSTER", "SETSLOT", number, "NODE", id_of(to)});
}

}  // namespace penstock::support
