// The `gate` section: whom the forward-auth gate believes, and what it reads.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rules/matcher.hpp"
#include "text/forwarded.hpp"

namespace penstock::rules {

struct HeaderAttribute {
  std::string name{};
  std::string header{};
  /// For a request without the header.
  std::optional<std::string> fallback{};
};

struct Gate {
  static constexpr std::array<std::string_view, 4> own_attributes{"ip", "method", "path", "host"};
  static constexpr std::size_t max_attributes = 32;

  Matcher trusted_proxies{{.any_of = {"127.0.0.1", "::1"}}};
  int deny_status = 429;
  int ipv6_prefix = default_ipv6_prefix;
  std::vector<HeaderAttribute> attributes{};
};

}  // namespace penstock::rules
