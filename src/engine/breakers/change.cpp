#include "engine/breakers/change.hpp"

#include <fmt/core.h>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::engine {

using algorithms::Cause;

std::string in_words(const algorithms::Grounds& grounds) {
  const auto [calls, failures] = grounds.counts;
  switch (grounds.cause) {
    case Cause::window:
      return fmt::format("{} of {} calls in the window failed", failures, calls);
    case Cause::last_second:
      return fmt::format("{} of {} calls in the last second failed", failures, calls);
    case Cause::streak:
      return fmt::format("the last {} calls all failed", calls);
    case Cause::throttled:
      return "the dependency asked for a pause";
    case Cause::probes_failed:
      return fmt::format("{} of {} probes failed", failures, calls);
    case Cause::probes_passed:
      return fmt::format("{} of {} probes succeeded", calls - failures, calls);
    case Cause::reset:
      return "an operator reset it";
    case Cause::none:
      break;
  }
  return "the fleet's state replaces this node's";
}

std::string reason_for(const algorithms::BreakerState& state, BreakerPhase phase) {
  const std::string length = rules::format_duration(state.until - state.since);
  if (phase == BreakerPhase::half_open) return fmt::format("it has been open for {}", length);
  if (phase == BreakerPhase::open) return fmt::format("{}; probing in {}", in_words(state.grounds), length);
  return in_words(state.grounds);
}

std::string log_line(const BreakerChange& change) {
  return fmt::format("breaker {}{} is {}{}: {}", quote(change.breaker),
                     change.key.empty() ? "" : " for key " + change.key, to_string(change.to),
                     change.this_node_only ? " on this node only" : "", change.reason);
}

}  // namespace penstock::engine
