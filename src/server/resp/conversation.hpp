#pragma once

#include <memory>
#include <string>

#include "server/context.hpp"
#include "server/conversation.hpp"

namespace penstock::server::resp {

/// The Redis protocol, RESP2 and RESP3.
std::unique_ptr<Conversation> converse(Context& context);

/// What a client hears when the server has too many connections.
std::string no_room();

}  // namespace penstock::server::resp
