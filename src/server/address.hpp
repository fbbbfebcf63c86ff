#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace penstock::server {

enum class Reach : std::uint8_t { loopback, beyond };

/// Empty if `host` is a name other than localhost.
std::optional<Reach> reach_of(std::string_view host);

struct ListenAddress {
  /// `IP:PORT`, `localhost:PORT`, or `:PORT` for every interface. Throws Error.
  static ListenAddress parse(std::string_view text);

  std::string ip;
  std::uint16_t port = 0;
  Reach reach = Reach::loopback;
};

}  // namespace penstock::server
