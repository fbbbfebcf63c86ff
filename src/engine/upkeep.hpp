// What a node does for the fleet, off the path of any request.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/stub.hpp"
#include "store/store.hpp"

namespace penstock::engine {

class Engine;

class Upkeep {
 public:
  static constexpr std::chrono::milliseconds time_between_rounds{50};
  /// Past this, a slot is left to lapse.
  static constexpr std::size_t max_owed = 65536;

  /// There are no rounds without a fallback.
  Upkeep(Engine& engine, store::Fallback* fallback);

  /// Has the errand run once the store answers again. Any thread may call it.
  void owe(const Errand& errand);

  /// Exchanges breakers' results and states with the board, answers the census, and runs what is owed. It
  /// does nothing until the last round's exchanges have ended. Only the lane's thread may call it.
  void begin_round(store::Lane& lane);
  [[nodiscard]] bool exchanging() const { return exchanging_; }

 private:
  void exchange(store::Lane& lane, std::vector<rules::KeyId> rolls);
  void ask_about_probes(store::Lane& lane, const Passage& passage);
  void run_owed(store::Lane& lane);

  Engine& engine_;
  store::Fallback* fallback_;
  std::uint64_t node_ = 0;
  Instant cursor_{};
  bool exchanging_ = false;

  std::mutex owed_mutex_;
  std::deque<Errand> owed_;
};

/// Runs rounds on a lane and a thread of its own. The first is over once it has been made.
class UpkeepThread {
 public:
  static std::unique_ptr<UpkeepThread> start(Upkeep& upkeep, store::Store& store);
  virtual ~UpkeepThread() = default;
};

}  // namespace penstock::engine
