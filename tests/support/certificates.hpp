#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/scratch.hpp"

namespace penstock::support {

/// The paths of two PEM files.
struct Identity {
  std::string certificate;
  std::string key;
};

/// A private certificate authority, made with the openssl command.
class Authority {
 public:
  Authority();

  [[nodiscard]] const std::string& certificate() const { return own_.certificate; }
  /// `names` is a subjectAltName, such as `DNS:localhost,IP:127.0.0.1`.
  Identity issue(std::string_view names);
  /// For a RedisServer that speaks TLS under those names, and wants a certificate from its clients or not.
  std::vector<std::string> redis_arguments(std::string_view names, bool checks_clients = false);

 private:
  Identity make(const std::vector<std::string>& arguments);

  Scratch directory_;
  int made_ = 0;
  Identity own_;
};

}  // namespace penstock::support
