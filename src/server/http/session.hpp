#pragma once

#include <memory>

#include "server/http/exchange.hpp"
#include "server/session.hpp"
#include "server/settings.hpp"

namespace penstock::server::http {

/// Takes over a connected socket.
std::unique_ptr<Session> make_session(boost::asio::io_context& loop, int socket, Context& context,
                                      Quota& body_memory, const Settings& settings);

/// Tells a client for whom there is no room why, without waiting for it, and closes the socket.
void turn_away(int socket);

}  // namespace penstock::server::http
