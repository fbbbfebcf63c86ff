#pragma once

#include <memory>
#include <string>

#include "server/context.hpp"
#include "server/conversation.hpp"

namespace penstock::server::grpc {

/// gRPC over HTTP/2 without TLS.
std::unique_ptr<Conversation> converse(Context& context);

/// What a client hears when the server has too many connections.
std::string no_room();

}  // namespace penstock::server::grpc
