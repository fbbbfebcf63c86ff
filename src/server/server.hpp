#pragma once

#include <cstdint>
#include <memory>
#include <penstock/options.hpp>

#include "engine/engine.hpp"
#include "server/settings.hpp"

namespace penstock::server {

/// Accepts connections and deals them out to its workers. While it exists, SIGHUP has the rules read again,
/// and SIGTERM and SIGINT stop it.
class Server {
 public:
  /// Listens, and connects to the store. Throws Error if it cannot, or if the settings are unsafe.
  Server(engine::Engine& engine, const Settings& settings, Log log);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Zero for a listener that is off.
  [[nodiscard]] std::uint16_t port(Protocol protocol) const;

  /// Serves until it is stopped and has drained.
  void run();
  /// Stops accepting and starts to drain. Any thread may call it.
  void stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace penstock::server
