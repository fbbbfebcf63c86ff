#include "replay/pending_reports.hpp"

#include <utility>

namespace penstock::replay {

void PendingReports::add(Ticket ticket, Instant turn, const Ending& ending) {
  saw_outcome_ |= ending.outcome.has_value();
  saw_latency_ |= ending.timed;
  soonest_first_.push(
      {turn + ending.latency, added_++, std::move(ticket), ending.outcome.value_or(Outcome::success)});
}

void PendingReports::report_until(Instant time, Instant& clock) {
  for (; !soonest_first_.empty() && soonest_first_.top().due <= time; soonest_first_.pop()) {
    const Pending& next = soonest_first_.top();
    clock = next.due;
    next.ticket.report_async(next.outcome);
  }
}

}  // namespace penstock::replay
