#include "redis/url.hpp"

#include <fmt/core.h>
#include <sys/un.h>

#include <charconv>
#include <penstock/errors.hpp>

#include "text/host.hpp"
#include "text/percent.hpp"

namespace penstock::redis {
namespace {

constexpr std::size_t npos = std::string_view::npos;

[[noreturn]] void fail(std::string_view cause) {
  throw Error(fmt::format("bad Redis URL: {}; write redis://[user:password@]host[:port][/db] or unix:///path",
                          cause));
}

std::uint16_t number(std::string_view text, std::string_view complaint) {
  std::uint16_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) fail(complaint);
  return value;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  if (!percent_decode(text, decoded)) fail("a % in the credentials must be written %25");
  return decoded;
}

void read_credentials(std::string_view text, Url& url) {
  // A lone word is a password, as it is to redis-cli.
  const std::size_t colon = text.find(':');
  if (colon != npos) url.user = percent_decoded(text.substr(0, colon));
  url.password = percent_decoded(text.substr(colon + 1));
}

void read_address(std::string_view text, Url& url) {
  const auto [host, port] = split_host(text);
  if (!text.starts_with('[') && host.find(':') != npos) fail("an IPv6 address goes in brackets");
  if (!port.empty()) url.port = number(port, "the port is not from 1 to 65535");
  if (url.port == 0) fail("the port is not from 1 to 65535");
  if (host.empty()) fail("the host is missing");
  url.host = host;
}

}  // namespace

Url Url::parse(std::string_view text) {
  Url url;
  if (constexpr std::string_view scheme = "unix://"; text.starts_with(scheme)) {
    url.socket_path = text.substr(scheme.size());
    if (!url.socket_path.starts_with('/')) fail("a socket's path must be absolute");
    if (url.socket_path.size() >= sizeof(sockaddr_un::sun_path)) fail("the socket's path is too long");
    return url;
  }
  if (text.starts_with("rediss://")) fail("TLS is not supported");
  if (text.starts_with("redis+sentinel://")) fail("Sentinel is not supported");
  constexpr std::string_view scheme = "redis://";
  if (!text.starts_with(scheme)) fail("the scheme is missing or unknown");
  text.remove_prefix(scheme.size());

  if (const std::size_t at = text.rfind('@'); at != npos) {
    read_credentials(text.substr(0, at), url);
    text.remove_prefix(at + 1);
  }
  if (text.find_first_of("?# ") != npos) fail("it takes no query, fragment or space");
  const std::size_t slash = text.find('/');
  if (slash != npos && slash + 1 < text.size()) {
    url.database = number(text.substr(slash + 1), "the database is not a number");
  }
  read_address(text.substr(0, slash), url);
  return url;
}

std::string Url::address() const {
  if (!socket_path.empty()) return socket_path;
  return host.find(':') == npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace penstock::redis
