#include "server/address.hpp"

#include <absl/strings/match.h>
#include <arpa/inet.h>
#include <fmt/core.h>

#include <limits>
#include <penstock/errors.hpp>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::server {
namespace {

bool is_localhost(std::string_view host) {
  return absl::EqualsIgnoreCase({host.data(), host.size()}, "localhost");
}

}  // namespace

HostAndPort split_host(std::string_view text) {
  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {host, colon == std::string_view::npos ? std::string_view{} : text.substr(colon + 1)};
}

std::optional<Reach> reach_of(std::string_view host) {
  if (host == "127.0.0.1" || is_localhost(host)) return Reach::loopback;
  const std::string terminated{host};
  if (in_addr v4{}; ::inet_pton(AF_INET, terminated.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24U == 127 ? Reach::loopback : Reach::beyond;
  }
  if (in6_addr v6{}; ::inet_pton(AF_INET6, terminated.c_str(), &v6) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&v6) ? Reach::loopback : Reach::beyond;
  }
  return std::nullopt;
}

ListenAddress ListenAddress::parse(std::string_view text) {
  auto [host, port_text] = split_host(text);
  if (host.empty()) host = "0.0.0.0";
  if (is_localhost(host)) host = "127.0.0.1";
  const std::optional<Reach> reach = reach_of(host);
  const std::optional<std::int64_t> port = rules::parse_cost(port_text);
  if (!reach || !port || *port > std::numeric_limits<std::uint16_t>::max()) {
    throw Error(
        fmt::format("{} is not an address to listen on; write IP:PORT, such as 127.0.0.1:7420", quote(text)));
  }
  return {std::string{host}, static_cast<std::uint16_t>(*port), *reach};
}

}  // namespace penstock::server
