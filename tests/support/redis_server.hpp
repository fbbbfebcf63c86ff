#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.hpp"

struct redisContext;

namespace penstock::support {

/// A private redis-server on loopback. PENSTOCK_TEST_REDIS names another program to run in its place.
class RedisServer {
 public:
  /// Returns once it answers.
  explicit RedisServer(std::vector<std::string> arguments = {});

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::string url() const;
  [[nodiscard]] Process& process() { return process_.value(); }

  /// Runs a command on a connection of its own, and returns the reply's leaves as text. Throws on an error.
  std::vector<std::string> call(const std::vector<std::string>& command);
  std::int64_t number(const std::vector<std::string>& command) { return std::stoll(call(command).at(0)); }
  /// The text after `name:` in INFO, or nothing.
  std::string info(std::string_view name);
  /// How often a command, named in lower case, has been run, by scripts too.
  std::int64_t calls(std::string_view command);

  void kill();
  /// Starts it again, empty, on the same port.
  void start();

 private:
  std::vector<std::string> arguments_;
  std::uint16_t port_ = free_port();
  Scratch directory_;
  std::optional<Process> process_;
  std::shared_ptr<redisContext> connection_;
};

}  // namespace penstock::support
