#pragma once

#include <chrono>
#include <memory>
#include <penstock/options.hpp>
#include <string>

#include "redis/url.hpp"

namespace penstock::redis {

class Tls;

struct Credentials {
  /// That in the file, if there is one and it can be read now, so that a changed password needs no restart.
  [[nodiscard]] std::string current_password() const;

  std::string user{};
  std::string password{};
  std::string password_file{};
};

/// Where Redis is, and all that it takes to be let in.
struct Access {
  /// Throws Error if the options contradict each other, or name a file that cannot be used.
  explicit Access(const Options& options);

  Url url;
  Credentials credentials;
  Credentials sentinel_credentials;
  std::shared_ptr<Tls> tls;  ///< Null for plain text.
  /// How long a server may stay silent before it counts as away.
  std::chrono::milliseconds timeout;
};

}  // namespace penstock::redis
