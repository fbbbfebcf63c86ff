#include "redis/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <penstock/errors.hpp>
#include <utility>

namespace penstock::redis {
namespace {

/// Servers that disagree on who has a slot would otherwise pass a call back and forth.
constexpr int max_redirects = 8;
constexpr std::size_t max_spare = 128;

}  // namespace

Client::Client(Loop& loop, const Access& access, const Script& main_script, Listener& listener)
    : access_(access),
      listener_(listener),
      servers_(loop, access, main_script, [this](Servers::Id server) { on_server_change(server); }),
      topology_((access.url.has_sentinels() ? follow_sentinels : discover_from_seed)(
          loop, access, servers_, [this] { on_change(); })),
      fail_unroutable_(loop, [this] {
        for (const auto call : std::exchange(unroutable_, {})) finish(call, std::nullopt);
      }) {
  run_until(loop, [this] { return tried(); });
  if (const Health first = health(); first.status == Status::rejected) {
    throw Error(fmt::format("Redis at {} cannot be used: {}", first.place, first.cause));
  }
  started_ = true;
}

bool Client::tried() const {
  const auto was_tried = [this](Servers::Id server) { return servers_[server].tried(); };
  return topology_->tried() && std::ranges::all_of(topology_->primaries(), was_tried);
}

Client::Route Client::route(Slot slot) const {
  const Servers::Id server = topology_->primary_of(slot);
  return server == Servers::nobody ? Route{} : Route{server, servers_[server].health().status};
}

const Address* Client::address_of(Slot slot) const {
  const Servers::Id server = topology_->primary_of(slot);
  return server == Servers::nobody ? nullptr : &servers_[server].address();
}

std::string Client::place_of(Slot slot) const {
  const Address* address = address_of(slot);
  return address == nullptr ? access_.url.place() : address->text();
}

Health Client::health() const {
  Health worst = topology_->health();
  for (const Servers::Id server : topology_->primaries()) {
    if (servers_[server].health().status > worst.status) worst = servers_[server].health();
  }
  if (worst.place.empty()) worst.place = access_.url.place() + (is_cluster() ? " (a Cluster)" : "");
  return worst;
}

void Client::on_server_change(Servers::Id server) {
  const Connection& connection = servers_[server];
  if (connection.ready()) listener_.on_greeted(connection.address(), connection.facts());
  topology_->notice(server);
  is_cluster_ = topology_->is_cluster();
  on_change();
}

void Client::on_change() {
  if (started_) listener_.on_change();
}

void Client::run(const Script& script, Slot slot, const Arguments& arguments, ReplyHandler handler,
                 std::function<void()> on_silence) {
  if (spare_.empty()) spare_.emplace_back();
  const auto call = spare_.begin();
  calls_.splice(calls_.end(), spare_, call);
  call->script = &script;
  call->slot = slot;
  call->arguments = arguments;
  call->handler = std::move(handler);
  call->on_silence = std::move(on_silence);
  call->server = topology_->primary_of(slot);
  call->redirects = 0;
  call->asking = call->in_full = call->late = false;
  send(call);
}

void Client::send(Calls::iterator call) {
  if (call->server == Servers::nobody || !is_usable(servers_[call->server].health().status)) {
    unroutable_.push_back(call);
    fail_unroutable_.set_now();
    return;
  }
  Connection& connection = servers_[call->server];
  if (call->asking) add_command(connection.expect([](std::optional<Reply> /*ok*/) {}), {"ASKING"});
  std::function<void()> on_silence;
  if (call->on_silence) {
    on_silence = [call] {
      call->late = true;
      call->on_silence();
    };
  }
  std::string& out = connection.expect([this, call](std::optional<Reply> reply) { hear(call, reply); },
                                       std::move(on_silence));
  call->arguments.write_command(out, *call->script, call->in_full);
  if (pipelining_ == 0) connection.flush();
}

void Client::hear(Calls::iterator call, std::optional<Reply> reply) {
  // What a replaced primary did is lost, and must not be undone on its successor.
  if (call->late && call->server != topology_->primary_of(call->slot)) reply.reset();
  if (!reply || !reply->is_error()) {
    finish(call, reply);
    return;
  }
  const std::optional<Redirect> redirect = read_redirect(*reply, servers_[call->server].address());
  if (call->late) {
    finish(call, redirect || reply->is_error("NOSCRIPT") ? std::nullopt : reply);
    return;
  }
  if (reply->is_error("NOSCRIPT") && !std::exchange(call->in_full, true)) {
    send(call);
    return;
  }
  if (redirect && is_cluster() && ++call->redirects <= max_redirects) {
    call->server = servers_.connect(redirect->to);
    call->asking = !redirect->lasting;
    if (redirect->lasting) topology_->moved(call->slot, call->server);
    send(call);
    return;
  }
  if (reply->is_error("CLUSTERDOWN")) topology_->doubt();
  finish(call, reply);
}

void Client::finish(Calls::iterator call, std::optional<Reply> reply) {
  const ReplyHandler handler = std::move(call->handler);
  spare_.splice(spare_.begin(), calls_, call);
  if (spare_.size() > max_spare) spare_.pop_back();
  handler(reply);
}

}  // namespace penstock::redis
