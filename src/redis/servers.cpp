#include "redis/servers.hpp"

#include <algorithm>

namespace penstock::redis {
namespace {

constexpr std::size_t max_servers = 1000;

}  // namespace

Servers::Id Servers::connect(const Address& address) {
  const auto leads_there = [&](const auto& connection) {
    return connection && connection->address() == address;
  };
  auto place = std::ranges::find_if(connections_, leads_there);
  if (place == connections_.end()) place = std::find(connections_.begin(), connections_.end(), nullptr);
  const auto id = static_cast<Id>(place - connections_.begin());
  if (id == max_servers) return nobody;
  if (id == connections_.size()) connections_.emplace_back();
  if (!connections_[id]) {
    connections_[id] =
        std::make_unique<Connection>(loop_, address, access_, &script_, [this, id] { on_change_(id); });
  }
  return id;
}

std::vector<Servers::Id> Servers::all() const {
  std::vector<Id> ids;
  for (std::size_t id = 0; id < connections_.size(); ++id) {
    if (connections_[id]) ids.push_back(static_cast<Id>(id));
  }
  return ids;
}

void Servers::flush() {
  for (const auto& connection : connections_) {
    if (connection) connection->flush();
  }
}

void Servers::close_unless(const std::function<bool(Id)>& wanted) {
  for (const Id id : all()) {
    if (connections_[id]->idle() && !wanted(id)) connections_[id].reset();
  }
}

}  // namespace penstock::redis
