#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <penstock/options.hpp>

#include "algorithms/units.hpp"

namespace penstock::engine {

/// The store's time, without asking the store: this node's steady time plus an offset. Thread-safe.
class FleetClock {
 public:
  /// A correction of at least this much means that the store's clock has stepped, and is not mere drift.
  static constexpr std::chrono::seconds least_step{1};

  /// Hears of a step, which is negative if it is back, from within `correct`.
  using StepCallback = std::function<void(algorithms::Micros)>;
  /// A reading that no correction moves.
  struct Mark {
    Instant local;
  };

  /// `local` takes the place of steady time, and its offset starts at zero.
  explicit FleetClock(Clock local, StepCallback on_step = {});

  [[nodiscard]] Instant now() const { return mark().local + offset_.load(std::memory_order_relaxed); }
  [[nodiscard]] Mark mark() const { return {local_ ? local_() : steady()}; }

  /// Up to a few milliseconds behind, and several times quicker.
  [[nodiscard]] Instant roughly_now() const;

  /// False if time is the caller's, as in replay.
  [[nodiscard]] bool is_real() const { return !local_; }

  /// The store said `told` at some point since `asked`. Moves as little as agrees with that. Only one thread
  /// may call it.
  void correct(Mark asked, Instant told);

  /// The sum of all steps back. Read before now(), it holds no step that now() lacks.
  [[nodiscard]] algorithms::Micros stepped_back() const { return stepped_back_; }
  /// The time that has passed since any node's clock read `then`, which leaves out a step in between.
  [[nodiscard]] algorithms::Micros age_of(Instant then, Instant now) const;

 private:
  static Instant steady() {
    return Instant{
        std::chrono::duration_cast<algorithms::Micros>(std::chrono::steady_clock::now().time_since_epoch())};
  }

  Clock local_;
  StepCallback on_step_;
  bool corrected_ = false;
  std::atomic<algorithms::Micros> offset_{algorithms::Micros{0}};
  std::atomic<algorithms::Micros> stepped_back_{algorithms::Micros{0}};
  std::atomic<algorithms::Micros> last_step_{algorithms::Micros{0}};
  /// What the clock read just before its last step.
  std::atomic<Instant> stepped_from_{Instant{}};
};

}  // namespace penstock::engine
