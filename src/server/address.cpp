#include "server/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <penstock/errors.hpp>
#include <utility>

#include "rules/quantities.hpp"
#include "text/ascii.hpp"
#include "text/host.hpp"
#include "text/quote.hpp"

namespace penstock::server {

std::optional<Reach> reach_of(std::string_view host) {
  if (host == "127.0.0.1" || same_words(host, "localhost")) return Reach::loopback;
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
  if (same_words(host, "localhost")) host = "127.0.0.1";
  const std::optional<Reach> reach = reach_of(host);
  const std::optional<std::int64_t> port = rules::parse_cost(port_text);
  if (!reach || !port || !std::in_range<std::uint16_t>(*port)) {
    throw Error(
        fmt::format("{} is not an address to listen on; write IP:PORT, such as 127.0.0.1:7420", quote(text)));
  }
  return {std::string{host}, static_cast<std::uint16_t>(*port), *reach};
}

}  // namespace penstock::server
