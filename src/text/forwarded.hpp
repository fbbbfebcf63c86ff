// What a proxy says of a request, in a header or in its log, as a limit should see it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace penstock {

/// The target's path: without host or query, percent-decoded once, and with `//`, `.` and `..` resolved, so
/// that no other spelling of a path escapes its limit. The result views `target` or `storage`.
std::string_view normalised_path(std::string_view target, std::string& storage);

/// Whether servers differ on where the path leads: it has `..` beside an encoded slash, or a segment that is
/// `.`, `..` or empty once its `;parameters` are gone.
bool has_disputed_segment(std::string_view target);

/// The address without its port. Of an X-Forwarded-For list it is the last, since clients can forge the rest.
std::string_view client_address(std::string_view text);

/// The one spelling of an IP address, with IPv4 never mapped into IPv6. Empty for other text.
std::optional<std::string> canonical_address(std::string_view text);

/// An IPv6 client is given a whole network of this size, and may call from any address in it.
constexpr int default_ipv6_prefix = 64;
constexpr int ipv6_bits = 128;

/// What an IPv6 client is counted as: its network of `prefix` bits, such as `2001:db8::/64`. An address that
/// stands for an IPv4 one, or any under a prefix of 128, is counted alone, as canonical_address spells it.
/// Empty for text that is no IPv6 address.
std::optional<std::string> ipv6_network(std::string_view address, int prefix);

}  // namespace penstock
