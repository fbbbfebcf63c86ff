#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "redis/protocol.hpp"
#include "redis/url.hpp"

namespace boost::asio {
class io_context;
}

namespace penstock::redis {

enum class Status : std::uint8_t {
  connecting,  ///< Expected to be ready within the timeout, so worth waiting for.
  ready,
  away,      ///< Silent for the timeout, or refusing connections.
  rejected,  ///< As away, but because it does not accept the credentials, the database or the greeting.
};

/// A pipelined connection to one Redis that reconnects by itself. It never sends a command twice.
/// Only the thread running its loop may use it, and the loop must not run once it is destroyed.
class Connection {
 public:
  class Listener {
   public:
    /// Replies come in the order of their commands.
    virtual void on_reply(Reply reply) = 0;
    /// Once the status leaves `ready`, unanswered commands get no reply. They may or may not have run.
    virtual void on_status(Status status, std::string_view cause) = 0;
    /// See request_turn.
    virtual void on_turn() = 0;

   protected:
    ~Listener() = default;
  };

  /// `greeting` is one command that must succeed on each new connection before it is ready.
  /// Runs `loop` until the status is other than `connecting`.
  Connection(boost::asio::io_context& loop, Url url, std::chrono::milliseconds timeout, std::string greeting,
             Listener& listener);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// The status must be `ready`. Calls no listener before returning.
  void send(std::string_view command);
  /// Has on_turn called once the loop has handled the events that are ready now.
  void request_turn();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace penstock::redis
