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

Connection::Stream::Stream(Connection& its_owner)
    : owner(its_owner),
      socket(owner.loop_, owner.address_, owner.attempt_, *this),
      greeting(owner.access_, owner.script_) {}

Connection::Connection(Loop& loop, Address address, const Access& access, const Script* script,
                       std::function<void()> on_change)
    : loop_(loop),
      address_(std::move(address)),
      access_(access),
      script_(script),
      on_change_(std::move(on_change)),
      health_{Status::connecting, "it has not been reached yet", address_.text()} {
  connect();
  overdue_.set(attempted_at_ + access_.timeout);
}

std::string& Connection::expect(ReplyHandler handler, std::function<void()> on_silence) {
  commands_.push_back({std::move(handler), std::move(on_silence)});
  ++unsent_count_;
  return unsent_;
}

void Connection::flush() {
  if (ready() && unsent_count_ > 0) transmit(unsent_, std::exchange(unsent_count_, 0));
}

void Connection::connect() {
  attempted_at_ = Steady::now();
  stream_ = std::make_unique<Stream>(*this);
}

void Connection::on_dialling() {
  dialling_ = true;
  heard_at_ = Steady::now();
  watch();
}

void Connection::on_connected() {
  dialling_ = false;
  std::optional<TlsSession>& tls = stream_->tls;
  if (access_.tls) tls.emplace(*access_.tls, address_.host);
  if (tls && !tls->fault().empty()) {
    lose(Status::rejected, tls->fault());
    return;
  }
  greet();
}

void Connection::on_closed(const Stream& stream, const std::string& cause) {
  if (&stream == silent_stream_.get()) {
    give_up_silent_stream();
  } else {
    lose(Status::connecting, cause);
  }
}

void Connection::greet() {
  std::string commands;
  if (const std::size_t count = stream_->greeting.speak(commands); count > 0) {
    transmit(commands, count);
  } else {
    give_up_silent_stream();
    become(Status::ready, "");
    flush();
  }
}

void Connection::transmit(std::string& commands, std::size_t count) {
  Stream& stream = *stream_;
  if (stream.unanswered == 0) heard_at_ = Steady::now();
  stream.unanswered += count;
  if (stream.tls) {
    stream.tls->send(commands, wire_);
    commands.clear();
  }
  stream.socket.write(stream.tls ? wire_ : commands);
  if (!watchdog_.is_set()) watch();
}

void Connection::on_bytes(Stream& stream, std::string_view bytes) {
  if (stream.tls) {
    bytes = stream.tls->receive(bytes, wire_);
    stream.socket.write(wire_);
  }
  stream.reader.feed(bytes);
  if (&stream == silent_stream_.get()) resume_silent_stream();
  const std::size_t attempt = attempt_;
  while (const std::optional<Reply> reply = stream.reader.next()) {
    take(*reply);
    if (attempt != attempt_) return;
  }
  // However long the handlers took, none of it was the server's silence.
  heard_at_ = Steady::now();
  if (stream.tls && !stream.tls->fault().empty()) {
    lose(ready() ? Status::connecting : Status::rejected, stream.tls->fault());
  } else if (!stream.reader.fault().empty()) {
    lose(Status::rejected, fmt::format("it does not speak Redis's protocol: {}", stream.reader.fault()));
  }
}

void Connection::take(Reply reply) {
  if (stream_->unanswered == 0) {
    lose(Status::away, "it sent a reply that nothing asked for");
    return;
  }
  --stream_->unanswered;
  if (reply.is_error("READONLY")) {
    // After a failover the same name or proxy leads to the new primary, but only on a new connection.
    lose(Status::away, "it is a replica");
  } else if (ready()) {
    const ReplyHandler handler = std::move(commands_.front().handler);
    commands_.pop_front();
    if (handler) handler(reply);
  } else if (std::optional<Health> trouble = stream_->greeting.hear(reply)) {
    lose(trouble->status, std::move(trouble->cause));
  } else if (stream_->unanswered == 0) {
    greet();
  }
}

Steady::duration Connection::patience() const {
  return ready() ? access_.timeout : std::max(access_.timeout, min_connect_timeout);
}

/// The alarm is set again only when it rings, not for each command.
void Connection::watch() { watchdog_.set(std::min(heard_at_ + patience(), Steady::now() + access_.timeout)); }

void Connection::check_for_silence() {
  if (!stream_ || (stream_->unanswered == 0 && !dialling_)) return;
  // Bytes that are waiting to be read mean that this process stalled, not the server.
  if (stream_->socket.has_unread_bytes()) heard_at_ = Steady::now();
  if (Steady::now() < heard_at_ + patience()) {
    watch();
  } else {
    fall_silent(fmt::format("no answer in {} ms", patience() / 1ms));
  }
}

void Connection::fall_silent(std::string cause) {
  const auto waits = [](const Command& command) { return static_cast<bool>(command.on_silence); };
  if (ready() && unsent_count_ == 0 && std::ranges::any_of(commands_, waits)) {
    silent_stream_ = std::move(stream_);
    // The others end now, and leave an empty handler to take their replies.
    for (Command& command : commands_) {
      Command& late = late_commands_.emplace_back();
      if (!waits(command)) continue;
      // It waits through a further silence too, but is told only of the first.
      late = {std::move(command.handler), [] {}};
      command.handler = [tell = std::move(command.on_silence)](std::optional<Reply> /*none*/) { tell(); };
    }
  }
  lose(Status::away, std::move(cause));
}

void Connection::resume_silent_stream() {
  stream_ = std::move(silent_stream_);
  commands_.swap(late_commands_);
  dialling_ = false;
  watch();
  become(Status::ready, "");
}

void Connection::give_up_silent_stream() {
  if (!silent_stream_) return;
  silent_stream_->socket.discard_unsent_on_close();
  silent_stream_.reset();
  for (const Command& command : std::exchange(late_commands_, {})) {
    if (command.handler) command.handler(std::nullopt);
  }
}

void Connection::lose(Status status, std::string cause) {
  ++attempt_;
  stream_.reset();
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
    for (const Command& command : std::exchange(commands_, {})) {
      if (command.handler) command.handler(std::nullopt);
    }
  }
  on_change_();
}

}  // namespace penstock::redis
