#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace penstock::redis {

/// Where one server listens.
struct Address {
  std::string host{};  ///< A name, an IP address or, without a port, a unix socket's path.
  std::uint16_t port = 0;

  [[nodiscard]] bool is_socket_path() const { return port == 0; }
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Address&, const Address&) = default;
};

/// A whole number from 0 to 65535, as ports, databases and slots are.
std::optional<std::uint16_t> small_number(std::string_view text);

}  // namespace penstock::redis
