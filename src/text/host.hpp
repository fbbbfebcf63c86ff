#pragma once

#include <string_view>

namespace penstock {

struct HostAndPort {
  std::string_view host;
  std::string_view port;  ///< Empty if there is none.
};

/// Takes apart `host`, `host:port`, `[v6]`, `[v6]:port` or a bare IPv6 address. It validates neither part.
constexpr HostAndPort split_host(std::string_view text) {
  std::string_view port;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && colon + 1 < text.size() &&
      (colon == text.find(':') || text[colon - 1] == ']')) {
    port = text.substr(colon + 1);
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  return {text, port};
}

}  // namespace penstock
