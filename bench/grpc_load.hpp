#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace penstock::bench {

/// Keeps 64 calls to Envoy's rate limit service in flight on one loopback connection, each for the next
/// user, until there is none. Returns how many it made. Throws unless every answer was OK.
std::int64_t load_grpc(std::uint16_t port, const std::function<std::optional<std::int64_t>()>& next_user);

}  // namespace penstock::bench
