#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::server {

enum class Protocol : std::uint8_t { http, grpc, resp, admin };

constexpr std::string_view default_admin_address = "127.0.0.1:7421";

struct Settings {
  std::string http = "127.0.0.1:7420";
  // Empty is off.
  std::string grpc{};
  std::string resp{};
  std::size_t threads = 1;

  std::string token{};
  /// Lets the server listen beyond loopback without a token.
  bool no_auth = false;
  /// Names, beyond those no web page could own, by which callers without a token may address the server.
  std::vector<std::string> allowed_hosts{};

  std::size_t max_connections = 20'000;
  std::size_t max_held = 10'000;
  // Each is for all connections together. They are apart, so that filling one refuses no request of another
  // kind.
  /// For bodies and messages that are still arriving.
  std::size_t max_body_memory = std::size_t{256} << 20U;
  /// For the commands between MULTI and EXEC.
  std::size_t max_transaction_memory = std::size_t{256} << 20U;
  /// For replies with many answers, until they have been sent.
  std::size_t max_reply_memory = std::size_t{256} << 20U;

  /// For a client to finish sending a request, or to take its answer.
  std::chrono::milliseconds transfer_timeout = std::chrono::seconds{10};
  /// Longer than the idle time of the usual connection pools, so that they close first.
  std::chrono::milliseconds idle_timeout = std::chrono::seconds{120};
  std::chrono::milliseconds drain_timeout = std::chrono::seconds{15};

  std::string admin{};  ///< Empty is off.
  /// If nobody asked for that address, the server does without it when it is taken.
  bool admin_optional = false;
  /// Empty leaves the admin listener to `token`.
  std::string admin_token{};
};

}  // namespace penstock::server
