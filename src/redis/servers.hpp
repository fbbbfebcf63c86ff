#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "redis/connection.hpp"

namespace penstock::redis {

/// Connections to the servers that hold data, each made when it is first asked for.
class Servers {
 public:
  /// Stays the same while its connection lives, and is then used again, so it stays small.
  using Id = std::uint16_t;
  /// No connection has it.
  static constexpr Id nobody = 0xffff;

  Servers(Loop& loop, const Access& access, const Script& script, std::function<void(Id)> on_change)
      : loop_(loop), access_(access), script_(script), on_change_(std::move(on_change)) {}

  /// `nobody` past the most servers that a Cluster is meant to have.
  Id connect(const Address& address);
  Connection& operator[](Id id) const { return *connections_[id]; }
  [[nodiscard]] std::vector<Id> all() const;

  void flush();
  /// Spares those that owe a reply. It must not be called from a connection's callback.
  void close_unless(const std::function<bool(Id)>& wanted);

 private:
  Loop& loop_;
  const Access& access_;
  const Script& script_;
  std::function<void(Id)> on_change_;
  std::vector<std::unique_ptr<Connection>> connections_;
};

}  // namespace penstock::redis
