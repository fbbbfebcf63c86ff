#include "text/forwarded.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "text/host.hpp"
#include "text/percent.hpp"
#include "text/scan.hpp"

namespace penstock {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

std::string_view without_host(std::string_view target) {
  const std::size_t colon = target.starts_with('/') ? nowhere : target.find("://");
  if (colon == nowhere) return target;
  target.remove_prefix(colon + 3);
  const std::size_t slash = target.find('/');
  return slash == nowhere ? "/" : target.substr(slash);
}

bool is_normal(std::string_view path) {
  char previous = '\0';
  for (const char letter : path) {
    if (letter == '%' || (previous == '/' && (letter == '/' || letter == '.'))) return false;
    previous = letter;
  }
  return true;
}

/// Removes a last segment that is `.`, or `..` with the one before it. `path` begins with a slash.
void resolve_last_segment(std::string& path) {
  if (path.ends_with("/.")) {
    path.pop_back();
  } else if (path.ends_with("/..")) {
    const std::size_t slash = path.size() - 3;
    path.resize(slash == 0 ? 1 : path.rfind('/', slash - 1) + 1);
  }
}

/// A zone, as in fe80::1%eth0, names one of the proxy's interfaces.
std::string without_zone(std::string_view address) {
  return std::string{address.substr(0, address.find('%'))};
}

bool parse_ip(int family, std::string_view text, void* address) {
  return text.find('\0') == nowhere && ::inet_pton(family, without_zone(text).c_str(), address) == 1;
}

std::string spell_ip(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> spelling{};
  return ::inet_ntop(family, address, spelling.data(), spelling.size());
}

/// A translator puts every IPv4 client in 64:ff9b::/96 (RFC 6052).
bool is_translated_ipv4(const in6_addr& address) {
  constexpr std::array<std::uint8_t, 12> well_known_prefix{0, 0x64, 0xff, 0x9b};
  return std::equal(well_known_prefix.begin(), well_known_prefix.end(), address.s6_addr);
}

}  // namespace

std::string_view normalised_path(std::string_view target, std::string& storage) {
  target = target.substr(0, target.find('?'));
  std::string_view path = without_host(target.substr(0, target.find('#')));
  if (!path.starts_with('/') || is_normal(path)) return path;

  storage.clear();
  while (!path.empty()) {
    const std::optional<char> decoded = take_encoded_byte(path, "%");
    const char letter = decoded ? *decoded : take_letter(path);
    if (letter == '/') resolve_last_segment(storage);
    if (letter != '/' || !storage.ends_with('/')) storage += letter;
  }
  resolve_last_segment(storage);
  return storage;
}

bool has_disputed_segment(std::string_view target) {
  std::string_view path = target.substr(0, target.find_first_of("?#"));
  if (path.find_first_of("%;") == nowhere) return false;
  std::string segment;
  while (!path.empty()) {
    std::string_view raw = take_until(path, '/');
    segment.assign(1, '/');
    while (!raw.empty()) {
      const std::optional<char> decoded = take_encoded_byte(raw, "%");
      segment += decoded ? *decoded : take_letter(raw);
    }
    segment += '/';
    if (segment != "/../" && segment.find("/../") != nowhere) return true;
    if (segment.starts_with("/.;") || segment.starts_with("/..;") ||
        (segment.starts_with("/;") && !path.empty()))
      return true;
  }
  return false;
}

std::string_view client_address(std::string_view text) {
  if (text.find(',') != nowhere) text = trimmed(text.substr(text.rfind(',') + 1));
  return split_host(text).host;
}

std::optional<std::string> canonical_address(std::string_view text) {
  if (text.find(':') != nowhere) return ipv6_network(text, ipv6_bits);
  in_addr v4{};
  return parse_ip(AF_INET, text, &v4) ? std::optional{without_zone(text)} : std::nullopt;
}

std::optional<std::string> ipv6_network(std::string_view address, int prefix) {
  in6_addr v6{};
  if (address.find(':') == nowhere || !parse_ip(AF_INET6, address, &v6)) return std::nullopt;
  if (IN6_IS_ADDR_V4MAPPED(&v6)) return spell_ip(AF_INET, &v6.s6_addr[12]);
  if (prefix == ipv6_bits || is_translated_ipv4(v6)) return spell_ip(AF_INET6, &v6);
  for (int bit = prefix; bit < ipv6_bits; ++bit)
    v6.s6_addr[bit / 8] &= static_cast<std::uint8_t>(~(0x80U >> (bit % 8)));
  return spell_ip(AF_INET6, &v6).append("/").append(std::to_string(prefix));
}

}  // namespace penstock
