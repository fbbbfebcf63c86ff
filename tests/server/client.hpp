#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "server/server.hpp"
#include "support/penstock_server.hpp"

namespace penstock::tests {

struct Response {
  int status = 0;  ///< Zero if the server closed the connection instead.
  std::string head;
  std::string body;

  /// Empty if absent.
  [[nodiscard]] std::string header(std::string_view name) const;
};

/// A connection to a loopback port that sends whatever bytes it is told to.
class Client {
 public:
  explicit Client(std::uint16_t port);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void send(std::string_view bytes) const;
  /// Each of these three gives less if the server closes the connection first.
  std::string read(std::size_t size);
  /// Up to and including `end`.
  std::string read_until(std::string_view end);
  std::string read_to_end() { return read(std::string::npos); }

  Response receive();
  /// `request` is a method and a target. Each of `headers` ends with CRLF.
  void start(std::string_view request, std::string_view body = "", std::string_view headers = "") const;
  Response call(std::string_view request, std::string_view body = "", std::string_view headers = "");

 private:
  bool read_more();

  int socket_;
  std::string unread_;
};

/// A server in this process, with every listener, on the memory store, whose clock stands still.
class LocalServer {
 public:
  explicit LocalServer(const std::string& yaml, server::Settings settings = {});
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer() { server_.stop(); }

  [[nodiscard]] std::uint16_t port(server::Protocol protocol = server::Protocol::http) const {
    return server_.port(protocol);
  }
  void stop() { server_.stop(); }
  std::uint64_t count(store::Incident incident) { return engine_.incidents().count(incident); }

  std::atomic<Instant> now{};

 private:
  engine::Engine engine_;
  server::Server server_;
  std::jthread thread_;
};

/// Runs `test` on a real server with every listener, first on the memory store and then on Redis.
void on_both_stores(std::string_view yaml, const std::function<void(const support::PenstockServer&)>& test);

}  // namespace penstock::tests
