#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "redis/access.hpp"
#include "redis/greeting.hpp"
#include "redis/io.hpp"
#include "redis/protocol.hpp"
#include "redis/status.hpp"
#include "redis/tls.hpp"

namespace penstock::redis {

/// A pipelined connection to one server that reconnects by itself. It never sends a command twice.
///
/// A server that falls silent may only be paused, and then runs what it was sent. So the silent stream is
/// kept while others are tried, and whichever is answered first becomes the connection.
///
/// Only the thread running its loop may use it, and its own callbacks must not destroy it.
class Connection {
 public:
  /// `access` and `script`, which are for the Greeting, must outlive it. `on_change` hears of each change
  /// to health(). Nothing is called before the loop runs.
  Connection(Loop& loop, Address address, const Access& access, const Script* script,
             std::function<void()> on_change);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] bool ready() const { return health_.status == Status::ready; }
  /// Whether the first attempt to connect has ended.
  [[nodiscard]] bool tried() const { return ready() || attempt_ > 0; }
  /// Once ready.
  [[nodiscard]] const Greeting::Facts& facts() const { return stream_->greeting.facts(); }
  /// Whether every handler has been called.
  [[nodiscard]] bool idle() const { return commands_.empty() && late_commands_.empty(); }

  /// The status must be usable. Returns the buffer to append one command to, for flush to send.
  /// If the server falls silent, `handler` gets no reply; or, if there is `on_silence`, that is called, and
  /// `handler` waits until the reply comes after all or the stream is given up.
  [[nodiscard]] std::string& expect(ReplyHandler handler, std::function<void()> on_silence = {});
  /// Sends now, or else once ready. Calls nothing before returning.
  void flush();

 private:
  /// One attempt to connect, and all that is said on it.
  struct Stream final : Socket::Listener {
    explicit Stream(Connection& its_owner);

    void on_dialling() override { owner.on_dialling(); }
    void on_connected() override { owner.on_connected(); }
    void on_bytes(std::string_view bytes) override { owner.on_bytes(*this, bytes); }
    void on_closed(const std::string& cause) override { owner.on_closed(*this, cause); }

    Connection& owner;
    Socket socket;
    std::optional<TlsSession> tls;
    Greeting greeting;
    ReplyReader reader;
    std::size_t unanswered = 0;
  };
  struct Command {
    ReplyHandler handler;
    std::function<void()> on_silence;
  };

  void on_dialling();
  void on_connected();
  void on_bytes(Stream& stream, std::string_view bytes);
  void on_closed(const Stream& stream, const std::string& cause);

  void connect();
  void greet();
  void take(Reply reply);
  void transmit(std::string& commands, std::size_t count);

  [[nodiscard]] Steady::duration patience() const;
  void watch();
  void check_for_silence();

  void fall_silent(std::string cause);
  void resume_silent_stream();
  void give_up_silent_stream();
  void lose(Status status, std::string cause);
  /// Leaving `ready`, or becoming unusable, ends every command without a reply.
  void become(Status status, std::string cause);

  Loop& loop_;
  Address address_;
  const Access& access_;
  const Script* script_;
  std::function<void()> on_change_;
  Health health_;

  std::size_t attempt_ = 0;
  Steady::time_point attempted_at_;
  std::unique_ptr<Stream> stream_;
  std::deque<Command> commands_;
  std::unique_ptr<Stream> silent_stream_;
  std::deque<Command> late_commands_;

  std::string unsent_;
  std::size_t unsent_count_ = 0;
  std::string wire_;
  bool dialling_ = false;
  Steady::time_point heard_at_;

  Alarm watchdog_{loop_, [this] { check_for_silence(); }};
  Alarm retry_{loop_, [this] {
                 if (!stream_) connect();
               }};
  Alarm overdue_{loop_, [this] {
                   if (health_.status == Status::connecting)
                     become(Status::away, "it was not reached in time");
                 }};
};

}  // namespace penstock::redis
