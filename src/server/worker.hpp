#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>
#include <memory>
#include <optional>

#include "engine/engine.hpp"
#include "server/http/exchange.hpp"
#include "server/quota.hpp"
#include "server/session.hpp"
#include "server/settings.hpp"

namespace penstock::server {

/// What all workers share.
struct Commons {
  engine::Engine& engine;
  Settings settings;
  http::Guard guard;
  Quota connections{settings.max_connections};
  Quota held{settings.max_held};
  Quota body_memory{settings.max_body_memory};
};

/// One thread's event loop, with its own connections and its own lane to the store, so that a request
/// is read, decided and answered without changing threads.
class Worker {
 public:
  explicit Worker(Commons& commons);

  boost::asio::io_context& loop() { return loop_; }
  /// Returns once it has drained.
  void run();

  // Any thread may call these.
  void adopt(int socket, Quota::Share place);
  void drain();

 private:
  struct Client {
    Quota::Share place;
    std::unique_ptr<Session> session;
  };

  void tick();
  void stop_if_drained();

  Commons& commons_;
  boost::asio::io_context loop_{1};
  std::unique_ptr<store::Lane> lane_;
  engine::Desk desk_{commons_.engine, lane_.get()};
  http::Context context_;
  boost::asio::steady_timer ticker_{loop_};
  std::list<Client> clients_;
  std::optional<Steady::time_point> drain_deadline_;
};

}  // namespace penstock::server
