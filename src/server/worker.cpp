#include "server/worker.hpp"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <penstock/errors.hpp>
#include <utility>

namespace penstock::server {
namespace {

constexpr int ticks_in_a_timeout = 10;

}  // namespace

Worker::Worker(Commons& commons)
    : commons_(commons), lane_(commons.engine.open_lane(loop_)), context_(commons, lane_.get()) {
  for (const auto& queue : commons.engine.rules().queues()) {
    if (const auto obstacle = commons.queues.obstacle(*queue)) throw Error(*obstacle + "; give --redis");
  }
  context_.loop = &loop_;
  context_.mailbox = std::make_shared<queue::Mailbox>(loop_);
}

void Worker::run() {
  commons_.queues.deliver_all();
  tick();
  loop_.run();
}

void Worker::adopt(int socket, Opener open, Semaphore::Permit place) {
  boost::asio::post(loop_, [this, socket, open = std::move(open), place = std::move(place)]() mutable {
    auto session = std::make_unique<Session>(loop_, socket, open(context_), commons_.settings);
    const auto client = clients_.insert(clients_.end(), {std::move(place), std::move(session)});
    client->session->start([this, client] {
      clients_.erase(client);
      if (clients_.empty()) report_drained();
    });
  });
}

void Worker::drain(Steady::time_point deadline, std::function<void()> done) {
  boost::asio::post(loop_, [this, deadline, done = std::move(done)] {
    drain_deadline_ = deadline;
    on_drained_ = done;
    commons_.queues.drain(deadline);
    for (const Client& client : clients_) client.session->drain(deadline);
    if (clients_.empty()) report_drained();
  });
}

void Worker::tick() {
  const Steady::time_point now = Steady::now();
  for (const Client& client : clients_) client.session->tick(now);
  if (drain_deadline_ && now > *drain_deadline_) report_drained();

  ticker_.expires_at(now + commons_.settings.transfer_timeout / ticks_in_a_timeout);
  ticker_.async_wait([this](const boost::system::error_code& cancelled) {
    if (!cancelled) tick();
  });
}

void Worker::report_drained() {
  if (on_drained_) std::exchange(on_drained_, nullptr)();
}

}  // namespace penstock::server
