#pragma once

#include <cstddef>
#include <deque>
#include <functional>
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
/// Only the thread running its loop may use it, and its own callbacks must not destroy it.
class Connection final : private Socket::Listener {
 public:
  /// `access` and `script`, which are for the Greeting, must outlive it. `on_change` hears of each change
  /// to health(). Nothing is called before the loop runs.
  Connection(Loop& loop, Address address, const Access& access, const Script* script,
             std::function<void()> on_change);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] bool ready() const { return health_.status == Status::ready; }
  /// Whether the first attempt to connect has ended.
  [[nodiscard]] bool tried() const { return ready() || attempt_ > 0; }
  /// Once ready.
  [[nodiscard]] const Greeting::Facts& facts() const { return greeting_.facts(); }
  /// Whether every handler has been called.
  [[nodiscard]] bool idle() const { return handlers_.empty(); }

  /// The status must be usable. Returns the buffer to append one command to, for flush to send.
  [[nodiscard]] std::string& expect(ReplyHandler handler);
  /// Sends now, or else once ready. Calls nothing before returning.
  void flush();

 private:
  void on_dialling() override;
  void on_connected() override;
  void on_bytes(std::string_view bytes) override;
  void on_closed(const std::string& cause) override { lose(Status::connecting, cause); }

  void connect();
  void greet();
  void take(Reply reply);
  void transmit(std::string& commands, std::size_t count);

  [[nodiscard]] Steady::duration patience() const;
  void watch();
  void check_for_silence();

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
  std::optional<Socket> socket_;
  std::optional<TlsSession> tls_;
  Greeting greeting_;
  ReplyReader reader_;

  std::deque<ReplyHandler> handlers_;
  std::string unsent_;
  std::size_t unsent_count_ = 0;
  std::string wire_;
  std::size_t unanswered_ = 0;
  bool dialling_ = false;
  Steady::time_point heard_at_;

  Alarm watchdog_{loop_, [this] { check_for_silence(); }};
  Alarm retry_{loop_, [this] { connect(); }};
  Alarm overdue_{loop_, [this] {
                   if (health_.status == Status::connecting)
                     become(Status::away, "it was not reached in time");
                 }};
};

}  // namespace penstock::redis
