// Trials of the peer that makes one call of peers/gcra.lua for each decision.
#pragma once

#include "sample.hpp"
#include "workload.hpp"

namespace penstock::bench {

/// redis-benchmark, on 50 connections pipelined by 16.
Sample script_throughput(const Workload& workload, Seconds length);
/// The same with one call at a time on each connection. It runs on a lone Redis, where it is cheapest.
Sample script_unpipelined(const Workload& workload, Seconds length);
/// One blocking hiredis call after another.
Sample script_latency(const Workload& workload, Seconds length);
/// Redis memory for each key.
Sample script_footprint(const Workload& workload, Seconds length);

}  // namespace penstock::bench
