#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "server/conversation.hpp"
#include "server/settings.hpp"

namespace boost::asio {
class io_context;
}

namespace penstock::server {

/// One client's connection, in whatever protocol: its socket, its timeouts and its end.
class Session {
 public:
  /// Takes over a connected socket.
  Session(boost::asio::io_context& loop, int socket, std::unique_ptr<Conversation> conversation,
          const Settings& settings);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// The session calls `ended` as its last act, and may be destroyed from within it.
  void start(std::function<void()> ended);
  /// Called often enough to time a client out. Never ends the session before returning.
  void tick(Steady::time_point now);
  /// Answers what has been asked, by `deadline`, and ends. Never ends the session before returning.
  void drain(Steady::time_point deadline);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// Tells a client for whom there is no room why, without waiting for it, and closes the socket.
void turn_away(int socket, std::string_view refusal);

}  // namespace penstock::server
