#include "server/server.hpp"

#include <fmt/core.h>
#include <fmt/ostream.h>
#include <sys/resource.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <deque>
#include <penstock/errors.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "server/address.hpp"
#include "server/http/conversation.hpp"
#include "server/worker.hpp"

namespace penstock::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::milliseconds pause_after_failed_accept{100};

/// Raises the limit on open files as far as it goes, and keeps the connections within it: past it a client
/// would hang, not hear a refusal.
Settings within_file_limit(Settings settings) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  const std::size_t our_own = 32 + (4 * settings.threads);
  if (files.rlim_max <= our_own) throw Error("the limit on open files is too low to serve; raise ulimit -n");
  settings.max_connections = std::min<std::size_t>(settings.max_connections, files.rlim_max - our_own);
  return settings;
}

ListenAddress safe_address(const Settings& settings) {
  ListenAddress address = ListenAddress::parse(settings.http);
  if (address.reach == Reach::beyond && settings.token.empty() && !settings.no_auth) {
    throw Error(
        fmt::format("{} is open to other machines; give --token-file, or --no-auth if all that can "
                    "reach it may use it",
                    settings.http));
  }
  return address;
}

}  // namespace

class Server::Impl {
 public:
  Impl(engine::Engine& engine, const Settings& settings, Log log)
      : log_(std::move(log)),
        address_(safe_address(settings)),
        commons_{engine, within_file_limit(settings), http::Guard{settings, address_.reach}} {
    try {
      acceptor_ = tcp::acceptor{loop_, {asio::ip::make_address(address_.ip), address_.port}};
    } catch (const boost::system::system_error& error) {
      throw Error(fmt::format("cannot listen on {}: {}", settings.http, error.code().message()));
    }
    endpoint_ = acceptor_.local_endpoint();
    for (std::size_t i = 0; i < settings.threads; ++i) workers_.emplace_back(commons_);
  }

  [[nodiscard]] std::uint16_t port() const { return endpoint_.port(); }

  void run() {
    std::vector<std::jthread> threads;
    threads.reserve(workers_.size());
    for (Worker& worker : workers_) threads.emplace_back([&worker] { worker.run(); });
    await_signal();
    accept();
    log_(LogLevel::info, fmt::format("listening on http://{}", fmt::streamed(endpoint_)));
    loop_.run();
  }

  void stop() {
    asio::post(loop_, [this] {
      log_(LogLevel::info, "stopping");
      error_code ignored;
      acceptor_.close(ignored);
      // A second signal then ends the process at once.
      signals_.clear(ignored);
      for (Worker& worker : workers_) worker.drain();
      loop_.stop();
    });
  }

 private:
  void await_signal() {
    signals_.async_wait([this](const error_code& cancelled, int signal) {
      if (cancelled) return;
      if (signal != SIGHUP) {
        stop();
        return;
      }
      commons_.engine.reread();
      await_signal();
    });
  }

  void accept() {
    acceptor_.async_accept([this](const error_code& error, tcp::socket socket) {
      if (error) {
        log_(LogLevel::error, fmt::format("cannot accept a connection: {}", error.message()));
        std::this_thread::sleep_for(pause_after_failed_accept);
      } else if (Quota::Share place = commons_.connections.take()) {
        workers_[accepted_++ % workers_.size()].adopt(socket.release(), std::move(place));
      } else {
        turn_away(socket.release(), http::no_room());
      }
      accept();
    });
  }

  Log log_;
  ListenAddress address_;
  Commons commons_;
  asio::io_context loop_{1};
  asio::signal_set signals_{loop_, SIGHUP, SIGINT, SIGTERM};
  tcp::acceptor acceptor_{loop_};
  tcp::endpoint endpoint_;
  std::deque<Worker> workers_;
  std::size_t accepted_ = 0;
};

Server::Server(engine::Engine& engine, const Settings& settings, Log log)
    : impl_(std::make_unique<Impl>(engine, settings, std::move(log))) {}

Server::~Server() = default;

std::uint16_t Server::port() const { return impl_->port(); }

void Server::run() { impl_->run(); }

void Server::stop() { impl_->stop(); }

}  // namespace penstock::server
