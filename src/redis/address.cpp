#include "redis/address.hpp"

#include <fmt/core.h>

#include <charconv>

namespace penstock::redis {

std::string Address::text() const {
  if (is_socket_path()) return host;
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::optional<std::uint16_t> small_number(std::string_view text) {
  std::uint16_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional{value} : std::nullopt;
}

}  // namespace penstock::redis
