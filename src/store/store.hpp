#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <penstock/decision.hpp>
#include <string>
#include <utility>
#include <vector>

#include "store/board.hpp"
#include "store/histogram.hpp"
#include "store/incidents.hpp"
#include "store/plan.hpp"

namespace boost::asio {
class io_context;
}

namespace penstock::store {

class Fallback;
class MemoryStore;

/// The calls that a lane has made for decisions.
struct Workload {
  Histogram batch_sizes{};
  Histogram round_trip_micros{};
};

struct Wellbeing {
  std::string trouble{};                   ///< Empty while the store is answering.
  std::chrono::microseconds time_away{0};  ///< Since the process began.
  std::vector<std::string> warnings{};
};

/// Carries plans to a store that is not in this process.
class Courier {
 public:
  virtual ~Courier() = default;

  /// Either answers now and leaves `done` alone, or takes `done` and calls it once, later, from the loop.
  /// Plans are applied in order, unless they are in different slots of a Cluster or Redis has one sent again.
  [[nodiscard]] virtual std::optional<Decision> submit(const Plan& plan, DecisionCallback& done) = 0;

  /// Calls `done` either way.
  void send(const Plan& plan, DecisionCallback done) {
    if (const std::optional<Decision> decision = submit(plan, done)) done(*decision);
  }
};

/// One event loop's way to such a store. Only the thread running that loop uses it.
class Lane : public Courier {
 public:
  /// Whether every plan has been answered.
  [[nodiscard]] virtual bool idle() const = 0;
  /// Whether the store is answering.
  [[nodiscard]] virtual bool ready() const = 0;
  /// Sends Redis what this node did without it. It goes on from the loop until that is done or Redis fails.
  virtual void settle() = 0;
  virtual Board& board() = 0;
  /// All since the last call.
  virtual Workload take_workload() = 0;
};

/// Where the state of limits lives. Thread-safe.
class Store {
 public:
  explicit Store(std::shared_ptr<Incidents> incidents) : incidents_(std::move(incidents)) {}
  virtual ~Store() = default;

  /// What answers while it is away. Null if it is in this process, and so has no lanes and no other nodes.
  virtual Fallback* fallback() = 0;
  /// Null unless it is in this process.
  virtual MemoryStore* in_memory() { return nullptr; }
  /// Applies the plan if that takes no I/O. Otherwise the plan must go through a lane.
  virtual std::optional<Decision> try_apply(const Plan& plan) = 0;
  /// Null if try_apply always answers. Runs `loop` until the first attempt to connect has ended, and throws
  /// Error if the store rejected it. The lane must outlive neither the loop nor the store.
  virtual std::unique_ptr<Lane> open_lane(boost::asio::io_context& loop) = 0;
  [[nodiscard]] virtual Wellbeing wellbeing() const { return {}; }
  /// The whole node's, not only the store's.
  [[nodiscard]] const std::shared_ptr<Incidents>& incidents() const { return incidents_; }

 private:
  std::shared_ptr<Incidents> incidents_;
};

}  // namespace penstock::store
