#include "redis/connection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace penstock::redis {
namespace {

using namespace std::chrono_literals;

/// Connecting and greeting take several round trips, so they get longer than a command does.
constexpr std::chrono::milliseconds min_connect_timeout = 1s;
constexpr std::chrono::milliseconds retry_interval = 200ms;

}  // namespace

Connection::Connection(Loop& loop, Address address, const Access& access, const Script* script,
                       std::function<void()> on_change)
    : loop_(loop),
      address_(std::move(address)),
      access_(access),
      script_(script),
      on_change_(std::move(on_change)),
      health_{Status::connecting, "it has not been reached yet", address_.text()},
      greeting_(access, script) {
  connect();
  overdue_.set(attempted_at_ + access_.timeout);
}

std::string& Connection::expect(ReplyHandler handler) {
  handlers_.push_back(std::move(handler));
  ++unsent_count_;
  return unsent_;
}

void Connection::flush() {
  if (ready() && unsent_count_ > 0) transmit(unsent_, std::exchange(unsent_count_, 0));
}

void Connection::connect() {
  attempted_at_ = Steady::now();
  socket_.emplace(loop_, address_, attempt_, static_cast<Socket::Listener&>(*this));
}

void Connection::on_dialling() {
  dialling_ = true;
  heard_at_ = Steady::now();
  watch();
}

void Connection::on_connected() {
  dialling_ = false;
  if (access_.tls) tls_.emplace(*access_.tls, address_.host);
  if (tls_ && !tls_->fault().empty()) {
    lose(Status::rejected, tls_->fault());
    return;
  }
  greeting_ = Greeting{access_, script_};
  greet();
}

void Connection::greet() {
  std::string commands;
  if (const std::size_t count = greeting_.speak(commands); count > 0) {
    transmit(commands, count);
  } else {
    become(Status::ready, "");
    flush();
  }
}

void Connection::transmit(std::string& commands, std::size_t count) {
  if (unanswered_ == 0) heard_at_ = Steady::now();
  unanswered_ += count;
  if (tls_) {
    tls_->send(commands, wire_);
    commands.clear();
  }
  socket_->write(tls_ ? wire_ : commands);
  if (!watchdog_.is_set()) watch();
}

void Connection::on_bytes(std::string_view bytes) {
  if (tls_) {
    bytes = tls_->receive(bytes, wire_);
    socket_->write(wire_);
  }
  reader_.feed(bytes);
  const std::size_t attempt = attempt_;
  while (const std::optional<Reply> reply = reader_.next()) {
    take(*reply);
    if (attempt != attempt_) return;
  }
  // However long the handlers took, none of it was the server's silence.
  heard_at_ = Steady::now();
  if (tls_ && !tls_->fault().empty()) {
    lose(ready() ? Status::connecting : Status::rejected, tls_->fault());
  } else if (!reader_.fault().empty()) {
    lose(Status::rejected, fmt::format("it does not speak Redis's protocol: {}", reader_.fault()));
  }
}

void Connection::take(Reply reply) {
  if (unanswered_ == 0) {
    lose(Status::away, "it sent a reply that nothing asked for");
    return;
  }
  --unanswered_;
  if (reply.is_error("READONLY")) {
    // After a failover the same name or proxy leads to the new primary, but only on a new connection.
    lose(Status::away, "it is a replica");
  } else if (ready()) {
    const ReplyHandler handler = std::move(handlers_.front());
    handlers_.pop_front();
    handler(reply);
  } else if (std::optional<Health> trouble = greeting_.hear(reply)) {
    lose(trouble->status, std::move(trouble->cause));
  } else if (unanswered_ == 0) {
    greet();
  }
}

Steady::duration Connection::patience() const {
  return ready() ? access_.timeout : std::max(access_.timeout, min_connect_timeout);
}

/// The alarm is set again only when it rings, not for each command.
void Connection::watch() { watchdog_.set(std::min(heard_at_ + patience(), Steady::now() + access_.timeout)); }

void Connection::check_for_silence() {
  if (unanswered_ == 0 && !dialling_) return;
  // Bytes that are waiting to be read mean that this process stalled, not the server.
  if (socket_->has_unread_bytes()) heard_at_ = Steady::now();
  if (Steady::now() < heard_at_ + patience()) {
    watch();
  } else {
    lose(Status::away, fmt::format("no answer in {} ms", patience() / 1ms));
  }
}

void Connection::lose(Status status, std::string cause) {
  ++attempt_;
  socket_.reset();
  tls_.reset();
  reader_ = ReplyReader{};
  unanswered_ = 0;
  dialling_ = false;

  // A connection that was merely dropped is usually back in a moment, so callers wait for one attempt.
  if (status == Status::connecting && ready()) {
    connect();
    overdue_.set(attempted_at_ + access_.timeout);
    become(Status::connecting, std::move(cause));
  } else {
    retry_.set(attempted_at_ + retry_interval);
    become(std::max(status, Status::away), std::move(cause));
  }
}

void Connection::become(Status status, std::string cause) {
  health_.status = status;
  health_.cause = std::move(cause);
  if (!ready()) {
    unsent_.clear();
    unsent_count_ = 0;
    for (const ReplyHandler& handler : std::exchange(handlers_, {})) handler(std::nullopt);
  }
  on_change_();
}

}  // namespace penstock::redis
