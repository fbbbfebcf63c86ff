#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <penstock/options.hpp>
#include <vector>

namespace penstock::replay {

/// Requests and refusals over time, in periods of a round length that widen as the trace goes on.
class Timeline {
 public:
  static constexpr std::size_t max_periods = 24;

  struct Period {
    Instant start{};
    std::int64_t requests = 0;
    std::int64_t refused = 0;
  };

  /// Times must not go back.
  void add(Instant time, bool refused) {
    if (periods_.empty() || time >= periods_.back().start + width_) open_period(time);
    ++periods_.back().requests;
    periods_.back().refused += refused ? 1 : 0;
  }

  /// Those that had requests.
  [[nodiscard]] const std::vector<Period>& periods() const { return periods_; }
  [[nodiscard]] std::chrono::seconds width() const { return width_; }

 private:
  void open_period(Instant time);
  void widen();
  [[nodiscard]] Instant start_of_period(Instant time) const {
    return time - time.time_since_epoch() % width_;
  }

  std::vector<Period> periods_;
  std::chrono::seconds width_{1};
};

}  // namespace penstock::replay
