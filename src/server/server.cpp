#include "server/server.hpp"

#include <fmt/core.h>
#include <fmt/ostream.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <deque>
#include <optional>
#include <penstock/errors.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "rules/queue.hpp"
#include "server/address.hpp"
#include "server/admin/conversation.hpp"
#include "server/admin/rounds.hpp"
#include "server/protocol.hpp"
#include "server/worker.hpp"

namespace penstock::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::milliseconds pause_after_failed_accept{100};
/// Apart from the others, so that an operator gets in during a flood.
constexpr std::size_t max_admin_connections = 64;

/// Raises the limit on open files as far as it goes, and keeps the connections within it: past it a client
/// would hang, not hear a refusal.
Settings within_file_limit(Settings settings, const rules::Rulebook& book) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  std::size_t our_own =
      32 + (4 * (settings.threads + 1)) + (settings.admin.empty() ? 0 : max_admin_connections);
  for (const auto& queue : book.queues()) our_own += queue->rule.max_in_flight + 4;
  if (files.rlim_max <= our_own) throw Error("the limit on open files is too low to serve; raise ulimit -n");
  settings.max_connections = std::min<std::size_t>(settings.max_connections, files.rlim_max - our_own);
  return settings;
}

/// Throws Error if it should not listen there.
tcp::endpoint endpoint_for(Protocol protocol, const std::string& text, const Settings& settings) {
  const ListenAddress address = ListenAddress::parse(text);
  // Every caller has the other token, which is why that does for the admin listener only on loopback.
  const bool admin = protocol == Protocol::admin;
  if (address.reach == Reach::beyond && (admin ? settings.admin_token : settings.token).empty() &&
      !settings.no_auth) {
    throw Error(
        fmt::format("{} is open to other machines; give {}, or --no-auth if all that can reach it may use it",
                    text, admin ? "--admin-token-file" : "--token-file"));
  }
  return {asio::ip::make_address(address.ip), address.port};
}

/// Closes a connection whose peer has vanished, within 10 minutes. These are Redis's own times. Accepted
/// sockets inherit them from the listener.
void enable_keepalive(int listener) {
  const auto set = [listener](int level, int option, int value) {
    ::setsockopt(listener, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 300);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 100);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

}  // namespace

class Server::Impl {
  struct Listener {
    Protocol protocol;
    std::string_view scheme;
    tcp::acceptor acceptor;
    tcp::endpoint endpoint = acceptor.local_endpoint();
    tcp::endpoint caller{};
  };

 public:
  Impl(engine::Engine& engine, const Settings& settings, Log log)
      : log_(std::move(log)), commons_{engine, within_file_limit(settings, engine.rules())} {
    if (!settings.grpc.empty()) listen(Protocol::grpc, "grpc", settings.grpc);
    if (!settings.resp.empty()) listen(Protocol::resp, "redis", settings.resp);
    listen(Protocol::http, "http", settings.http);
    const std::string http_address = fmt::format("{}", fmt::streamed(listeners_.back().endpoint));
    if (!settings.admin.empty()) listen(Protocol::admin, "http", settings.admin);
    // Whoever waits for the server to be up looks for HTTP in the log, so that comes last.
    std::ranges::stable_sort(listeners_, {},
                             [](const Listener& one) { return one.protocol == Protocol::http; });
    for (std::size_t i = 0; i < settings.threads; ++i) workers_.emplace_back(commons_);
    rounds_.emplace(admin_worker_.emplace(commons_), workers_, http_address);
  }

  [[nodiscard]] std::uint16_t port(Protocol protocol) const {
    const auto listener = std::ranges::find(listeners_, protocol, &Listener::protocol);
    return listener == listeners_.end() ? 0 : listener->endpoint.port();
  }

  void run() {
    std::vector<std::jthread> threads;
    threads.reserve(workers_.size() + 1);
    threads.push_back(start(*admin_worker_));
    for (Worker& worker : workers_) threads.push_back(start(worker));
    await_signal();
    for (Listener& listener : listeners_) {
      accept(listener);
      log_(LogLevel::info,
           fmt::format("{} on {}://{}",
                       listener.protocol == Protocol::admin ? "the dashboard is" : "listening",
                       listener.scheme, fmt::streamed(listener.endpoint)));
    }
    loop_.run();
  }

  void stop() {
    asio::post(loop_, [this] {
      if (!drain_deadline_) drain_workers();
    });
  }

 private:
  static std::jthread start(Worker& worker) {
    return std::jthread{[&worker](const std::stop_token& stop) {
      const std::stop_callback on_stop{stop, [&worker] { worker.stop(); }};
      worker.run();
    }};
  }

  /// The admin listener drains last, so that an operator can watch the others do so.
  void drain_workers() {
    log_(LogLevel::info, "stopping");
    drain_deadline_ = Steady::now() + commons_.settings.drain_timeout;
    error_code ignored;
    for (Listener& listener : listeners_) {
      if (listener.protocol != Protocol::admin) listener.acceptor.close(ignored);
    }
    // A second one of these then ends the process at once.
    for (const int signal : {SIGINT, SIGTERM}) signals_.remove(signal, ignored);
    const auto count_drained = [this] {
      if (++drained_workers_ == workers_.size()) drain_admin();
    };
    for (Worker& worker : workers_)
      worker.drain(*drain_deadline_, [this, count_drained] { asio::post(loop_, count_drained); });
  }

  void drain_admin() {
    error_code ignored;
    for (Listener& listener : listeners_) listener.acceptor.close(ignored);
    admin_worker_->drain(*drain_deadline_, [this] { loop_.stop(); });
  }

  /// Throws Error if it cannot, or should not.
  void listen(Protocol protocol, std::string_view scheme, const std::string& address) {
    const Settings& settings = commons_.settings;
    try {
      listeners_.push_back(
          {protocol, scheme, tcp::acceptor{loop_, endpoint_for(protocol, address, settings)}});
      enable_keepalive(listeners_.back().acceptor.native_handle());
    } catch (const boost::system::system_error& error) {
      const std::string cause = fmt::format("cannot listen on {}: {}", address, error.code().message());
      if (protocol != Protocol::admin || !settings.admin_optional) throw Error(cause);
      log_(LogLevel::error,
           cause + "; this node runs without a dashboard or metrics until it is given an --admin");
    }
  }

  void await_signal() {
    signals_.async_wait([this](const error_code& cancelled, int signal) {
      if (cancelled) return;
      if (signal == SIGHUP) {
        commons_.engine.reread();
      } else {
        stop();
      }
      await_signal();
    });
  }

  void accept(Listener& listener) {
    listener.acceptor.async_accept(
        listener.caller, [this, &listener](const error_code& error, tcp::socket socket) {
          if (!listener.acceptor.is_open()) return;
          if (error) {
            commons_.engine.incidents().note(store::Incident::connections_full, [&] {
              return fmt::format("cannot accept a connection: {}", error.message());
            });
            std::this_thread::sleep_for(pause_after_failed_accept);
          } else {
            hand_over(listener, socket.release());
          }
          accept(listener);
        });
  }

  void hand_over(const Listener& listener, int socket) {
    const Protocol protocol = listener.protocol;
    const Peer peer{listener.caller.address().to_string(), listener.endpoint.port()};
    Semaphore::Permit place =
        (protocol == Protocol::admin ? admin_connections_ : commons_.connections).try_acquire();
    if (!place) {
      turn_away(socket, no_room(protocol));
    } else if (protocol == Protocol::admin) {
      const auto open = [this, peer](http::Context& /*the office's*/) {
        return admin::converse(rounds_->office(), peer);
      };
      admin_worker_->adopt(socket, open, std::move(place));
    } else {
      const auto open = [protocol, peer](http::Context& context) {
        return converse(protocol, context, peer);
      };
      workers_[accepted_++ % workers_.size()].adopt(socket, open, std::move(place));
    }
  }

  Log log_;
  Commons commons_;
  Semaphore admin_connections_{max_admin_connections,
                               noting(commons_.engine, store::Incident::connections_full,
                                      "a client of the admin listener was turned away")};
  asio::io_context loop_{1};
  asio::signal_set signals_{loop_, SIGHUP, SIGINT, SIGTERM};
  std::vector<Listener> listeners_;
  std::deque<Worker> workers_;
  std::size_t accepted_ = 0;
  std::optional<Worker> admin_worker_;
  std::optional<admin::Rounds> rounds_;
  std::optional<Steady::time_point> drain_deadline_;
  std::size_t drained_workers_ = 0;
};

Server::Server(engine::Engine& engine, const Settings& settings, Log log)
    : impl_(std::make_unique<Impl>(engine, settings, std::move(log))) {}

Server::~Server() = default;

std::uint16_t Server::port(Protocol protocol) const { return impl_->port(protocol); }

void Server::run() { impl_->run(); }

void Server::stop() { impl_->stop(); }

}  // namespace penstock::server
