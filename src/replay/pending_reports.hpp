#pragma once

#include <cstdint>
#include <penstock/options.hpp>
#include <penstock/ticket.hpp>
#include <queue>
#include <tuple>

#include "replay/trace/record.hpp"

namespace penstock::replay {

/// Admitted requests that have yet to end.
class PendingReports {
 public:
  /// `turn` is when the request starts.
  void add(Ticket ticket, Instant turn, const Ending& ending);
  /// Makes the reports that are due by `time`, in order, setting `clock` for each.
  void report_until(Instant time, Instant& clock);

  [[nodiscard]] bool saw_outcome() const { return saw_outcome_; }
  [[nodiscard]] bool saw_latency() const { return saw_latency_; }

 private:
  struct Pending {
    Instant due;
    std::int64_t number;
    Ticket ticket;
    Outcome outcome;

    bool operator<(const Pending& other) const {
      return std::tie(due, number) > std::tie(other.due, other.number);
    }
  };

  std::priority_queue<Pending> soonest_first_;
  std::int64_t added_ = 0;
  bool saw_outcome_ = false;
  bool saw_latency_ = false;
};

}  // namespace penstock::replay
