#pragma once

#include <penstock/engine.hpp>

#include "meter.hpp"
#include "tally.hpp"
#include "workload.hpp"

namespace penstock::bench {

/// Keeps `in_flight` asynchronous checks going, each answer starting the next check, until the deadline.
/// Returns once all have been answered.
Tally run_closed_loop(const Policy& policy, const Workload& workload, int in_flight,
                      const Deadline& deadline);

}  // namespace penstock::bench
