#pragma once

#include <memory>

#include "engine/upkeep.hpp"

namespace penstock::engine {

/// Runs rounds on a lane and a thread of its own. The first is over once it has been made. As it is
/// destroyed, it tries to tell Redis what the node has done without it.
class UpkeepThread {
 public:
  static std::unique_ptr<UpkeepThread> start(Upkeep& upkeep, store::Store& store, Log log);
  virtual ~UpkeepThread() = default;
};

}  // namespace penstock::engine
