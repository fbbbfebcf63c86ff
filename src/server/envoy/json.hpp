// The same messages in the JSON mapping of Protocol Buffers.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/envoy/messages.hpp"

namespace simdjson::dom {
class parser;
}

namespace penstock::server::envoy {

/// Fills `request`, whose text then views `parser`, or says what is wrong with the body.
[[nodiscard]] std::optional<std::string> read_json(simdjson::dom::parser& parser, const std::string& body,
                                                   Request& request);
std::string to_json(const Response& response);

}  // namespace penstock::server::envoy
