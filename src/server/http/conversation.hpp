#pragma once

#include <memory>
#include <string>

#include "server/conversation.hpp"
#include "server/http/context.hpp"

namespace penstock::server::http {

std::unique_ptr<Conversation> converse(Context& context, Peer peer);

/// What a client hears when the server has too many connections.
std::string no_room();

}  // namespace penstock::server::http
