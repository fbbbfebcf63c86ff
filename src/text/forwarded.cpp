#include "text/forwarded.hpp"

#include <arpa/inet.h>

#include <array>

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
  if (text.find('\0') != nowhere) return std::nullopt;
  // A zone, as in fe80::1%eth0, names one of the proxy's interfaces.
  std::string address{text.substr(0, text.find('%'))};
  in6_addr v6{};
  if (::inet_pton(AF_INET, address.c_str(), &v6) == 1) return address;
  if (::inet_pton(AF_INET6, address.c_str(), &v6) != 1) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> spelling{};
  if (IN6_IS_ADDR_V4MAPPED(&v6))
    return ::inet_ntop(AF_INET, &v6.s6_addr[12], spelling.data(), spelling.size());
  return ::inet_ntop(AF_INET6, &v6, spelling.data(), spelling.size());
}

}  // namespace penstock
