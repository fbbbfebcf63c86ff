#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "server/http/context.hpp"
#include "server/session.hpp"

namespace penstock::server {

/// One thread's event loop, with its own connections and its own lane to the store, so that a request
/// is read, decided and answered without changing threads.
class Worker {
 public:
  /// Called on the worker's thread.
  using Opener = std::function<std::unique_ptr<Conversation>(http::Context&)>;

  /// Throws Error if the rules have a queue that cannot work.
  explicit Worker(Commons& commons);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { context_.mailbox->close(); }

  boost::asio::io_context& loop() { return loop_; }
  // Once it runs, only its own thread may use these. The memory store has no lane.
  http::Context& context() { return context_; }
  store::Lane* lane() { return lane_.get(); }
  /// Until it is stopped. It goes on after it has drained, since the admin listener reads its counts through
  /// its loop.
  void run();

  // Any thread may call these.
  void adopt(int socket, Opener open, Semaphore::Permit place);
  /// Once. Calls `done`, on its own thread, when its last client has gone or the deadline has passed.
  void drain(Steady::time_point deadline, std::function<void()> done);
  void stop() { loop_.stop(); }

 private:
  struct Client {
    Semaphore::Permit place;
    std::unique_ptr<Session> session;
  };

  void tick();
  void report_drained();

  Commons& commons_;
  boost::asio::io_context loop_{1};
  std::unique_ptr<store::Lane> lane_;
  http::Context context_;
  boost::asio::steady_timer ticker_{loop_};
  std::list<Client> clients_;
  std::optional<Steady::time_point> drain_deadline_;
  std::function<void()> on_drained_;
};

}  // namespace penstock::server
