// RateLimitRequest and RateLimitResponse of envoy.service.ratelimit.v3, as Protocol Buffers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/envoy/messages.hpp"

namespace penstock::server::envoy {

/// Fills `request`, or says what is wrong with the bytes.
[[nodiscard]] std::optional<std::string> read_protobuf(std::string_view encoded, Request& request);
void append_protobuf(std::string& out, const Response& response);

}  // namespace penstock::server::envoy
