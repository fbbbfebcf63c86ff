// Trials of penstock's RESP and gRPC listeners on Redis, each serving on one thread.
#pragma once

#include "sample.hpp"
#include "workload.hpp"

namespace penstock::bench {

/// PS.CHECK from redis-benchmark, on 50 connections pipelined by 16.
Sample resp_on_redis(const Workload& workload, Seconds length);
/// 64 streams on one connection, with the workload's rules.
Sample grpc_on_redis(const Workload& workload, Seconds length);
/// The same with a limit in Envoy's format.
Sample grpc_with_envoy_rules(const Workload& workload, Seconds length);

}  // namespace penstock::bench
