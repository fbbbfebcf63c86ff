// Trials in which a decision is a check and its report: breakers and slots, and their peers.
#pragma once

#include "sample.hpp"
#include "workload.hpp"

namespace penstock::bench {

/// One thread's calls through a closed breaker on Redis, one for each key if there are several.
Sample closed_breaker(const Workload& workload, Seconds length);
/// The same through Policy::call.
Sample closed_breaker_call(const Workload& workload, Seconds length);
/// The same at about a thousand calls a second.
Sample quiet_breaker(const Workload& workload, Seconds length);
Sample cockatiel_breaker(const Workload& workload, Seconds length);

/// 800 callers that each take a slot on Redis and free it, asynchronously.
Sample library_slots(const Workload& workload, Seconds length);
/// A script call for each half, with 800 in flight.
Sample script_slots(const Workload& workload, Seconds length);

}  // namespace penstock::bench
