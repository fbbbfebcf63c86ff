#pragma once

#include <functional>
#include <memory>
#include <span>

#include "redis/servers.hpp"
#include "redis/slots.hpp"

namespace penstock::redis {

/// Knows which server is the primary for each slot, and keeps finding out.
class Topology {
 public:
  virtual ~Topology() = default;

  /// `nobody` if none is known.
  [[nodiscard]] virtual Servers::Id primary_of(Slot slot) const = 0;
  [[nodiscard]] virtual std::span<const Servers::Id> primaries() const = 0;
  /// Ready if every slot's primary is known, whatever the health of those.
  [[nodiscard]] virtual Health health() const = 0;
  /// Whether the first attempt to find the primaries has ended.
  [[nodiscard]] virtual bool tried() const = 0;
  [[nodiscard]] virtual bool is_cluster() const { return false; }

  /// A server's health has changed.
  virtual void notice(Servers::Id /*server*/) {}
  /// A server has said that the slot's primary is this one.
  virtual void moved(Slot /*slot*/, Servers::Id /*primary*/) {}
  /// A server has said something that what is known does not explain.
  virtual void doubt() {}
};

// Each calls `on_change` from the loop when its answers change, and closes the connections it has no use for.

/// Starts from the URL's one address, which may be a lone primary or any node of a Cluster.
std::unique_ptr<Topology> discover_from_seed(Loop& loop, const Access& access, Servers& servers,
                                             std::function<void()> on_change);
/// Follows the primary that the URL's Sentinels name.
std::unique_ptr<Topology> follow_sentinels(Loop& loop, const Access& access, Servers& servers,
                                           std::function<void()> on_change);

}  // namespace penstock::redis
