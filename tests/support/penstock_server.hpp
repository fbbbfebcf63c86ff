#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace penstock::support {

/// `penstock serve` on a loopback port of its own choosing.
class PenstockServer {
 public:
  /// Returns once it listens.
  explicit PenstockServer(const std::vector<std::string>& flags, std::vector<std::string> environment = {});

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] Process& process() { return process_; }

 private:
  Process process_;
  std::uint16_t port_ = 0;
};

}  // namespace penstock::support
