#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.hpp"
#include "support/reserved_port.hpp"

struct redisContext;

namespace penstock::support {

/// A private redis-server on loopback. PENSTOCK_TEST_REDIS names another program to run in its place.
class RedisServer {
 public:
  /// Returns once it answers. With `--sentinel` it is a Sentinel. With `--tls-cert-file`, port() speaks TLS.
  explicit RedisServer(std::vector<std::string> arguments = {});

  [[nodiscard]] std::uint16_t port() const { return port_.number(); }
  [[nodiscard]] std::string url() const;
  [[nodiscard]] Process& process() { return process_.value(); }

  /// Runs a command on a connection of its own, and returns the reply's leaves as text. Throws on an error.
  std::vector<std::string> call(const std::vector<std::string>& command);
  std::int64_t number(const std::vector<std::string>& command) { return std::stoll(call(command).at(0)); }
  /// The text after `name:` in INFO, or nothing.
  std::string info(std::string_view name);
  /// How often a command, named in lower case, has been run, by scripts too.
  std::int64_t calls(std::string_view command);

  /// Returns once it has the primary's data.
  void replicate(RedisServer& primary);
  [[nodiscard]] bool is_primary() { return call({"ROLE"}).at(0) == "master"; }

  void kill();
  /// Starts it again, empty, on the same port.
  void start();

 private:
  [[nodiscard]] bool has(std::string_view argument) const;
  [[nodiscard]] bool speaks_tls() const { return has("--tls-cert-file"); }

  std::vector<std::string> arguments_;
  ReservedPort port_;
  ReservedPort plain_port_;  ///< For call(), when the other speaks TLS.
  Scratch directory_;
  std::optional<Process> process_;
  std::shared_ptr<redisContext> connection_;
};

}  // namespace penstock::support
