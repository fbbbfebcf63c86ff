#include "store/redis/batcher.hpp"

#include <fmt/core.h>

#include <penstock/errors.hpp>

namespace penstock::store {
namespace {

using redis::Status;

/// Full batches follow each other without waiting, so that Redis works on one while we answer another.
constexpr std::size_t max_in_flight = 4;
constexpr std::size_t max_spare = 8;

std::string load_script() {
  std::string command;
  redis::add_command(command, {"SCRIPT", "LOAD", step_script()});
  return command;
}

}  // namespace

Batcher::Batcher(RedisStore& store, boost::asio::io_context& loop) : store_(store), loop_(loop) {
  const RedisStore::Settings& settings = store.settings();
  connection_.emplace(loop, settings.url, settings.timeout, load_script(),
                      static_cast<redis::Connection::Listener&>(*this));
  if (status_ == Status::rejected) {
    throw Error(fmt::format("Redis at {} refuses us: {}", settings.url.address(), first_trouble_));
  }
  store_.report(first_trouble_);
}

std::optional<Decision> Batcher::submit(const Plan& plan, DecisionCallback& done) {
  if (status_ == Status::away || status_ == Status::rejected) return store_.without_redis(plan.demand());
  if (waiting_ >= max_waiting) return unavailable();
  ++waiting_;
  if (unsent_.empty() || !unsent_.back().add(plan, done)) {
    if (spare_.empty()) spare_.emplace_back(store_.settings().prefix, store_.spent_keys());
    unsent_.splice(unsent_.end(), spare_, spare_.begin());
    unsent_.back().add(plan, done);
  }
  send_what_is_due(false);
  return std::nullopt;
}

void Batcher::send_what_is_due(bool even_if_not_full) {
  while (status_ == Status::ready && !unsent_.empty() && in_flight_.size() < max_in_flight) {
    if (unsent_.size() > 1 || unsent_.front().full() || (even_if_not_full && in_flight_.empty())) {
      send_first_of(unsent_, Batch::Script::by_hash);
    } else {
      // Requests that the loop has read but not yet handled can still join.
      if (in_flight_.empty()) connection_->request_turn();
      return;
    }
  }
}

void Batcher::send_first_of(Batches& batches, Batch::Script script) {
  const Clock& clock = store_.settings().clock;
  in_flight_.splice(in_flight_.end(), batches, batches.begin());
  connection_->send(in_flight_.back().command(script, clock ? std::optional{clock()} : std::nullopt));
}

void Batcher::on_reply(redis::Reply reply) {
  // A script that Redis does not know has not run. After any other error it may have, in part.
  if (reply.is_error("NOSCRIPT") && in_flight_.front().sent_as() == Batch::Script::by_hash) {
    send_first_of(in_flight_, Batch::Script::in_full);
    return;
  }
  const bool understood = in_flight_.front().understands(reply);
  if (!understood) store_.report(reply.is_error() ? reply.text() : "its reply is not the script's");
  if (std::exchange(failing_, !understood) && understood) store_.report("");
  finish_first_of(in_flight_, [&](Batch& batch) {
    send_what_is_due(true);
    if (understood) {
      batch.complete(reply);
    } else {
      batch.fail(store_);
    }
  });
}

void Batcher::on_status(Status status, std::string_view cause) {
  status_ = status;
  failing_ = false;
  if (!connection_) {
    first_trouble_ = cause;
    return;
  }
  if (status != Status::connecting || !in_flight_.empty()) store_.report(cause);
  if (status == Status::ready) {
    send_what_is_due(true);
    return;
  }
  fail_all(in_flight_);
  if (status != Status::connecting) fail_all(unsent_);
}

template <class Answer>
void Batcher::finish_first_of(Batches& batches, Answer answer) {
  // On no list while its callbacks run, as they may submit more.
  Batches finishing;
  finishing.splice(finishing.end(), batches, batches.begin());
  waiting_ -= finishing.front().size();
  answer(finishing.front());
  if (spare_.size() < max_spare) spare_.splice(spare_.begin(), finishing);
}

void Batcher::fail_all(Batches& batches) {
  while (!batches.empty()) finish_first_of(batches, [&](Batch& batch) { batch.fail(store_); });
}

}  // namespace penstock::store
