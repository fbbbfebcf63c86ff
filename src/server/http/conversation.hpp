#pragma once

#include <memory>
#include <string>

#include "server/conversation.hpp"
#include "server/http/exchange.hpp"

namespace penstock::server::http {

std::unique_ptr<Conversation> converse(Context& context, Quota& body_memory);

/// What a client hears when the server has too many connections.
std::string no_room();

}  // namespace penstock::server::http
