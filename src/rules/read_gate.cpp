#include "rules/read_gate.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "rules/checks.hpp"
#include "rules/quantities.hpp"
#include "rules/reading.hpp"
#include "text/forwarded.hpp"
#include "text/quote.hpp"

namespace penstock::rules {
namespace {

void read_trusted_proxies(Gate& gate, const Field& field) {
  const Condition proxies{.any_of = scalars(field)};
  for (const std::string& range : proxies.any_of) {
    if (!canonical_address(range.substr(0, range.find('/')))) {
      throw Error(fmt::format("{} is not an IP address, or a range such as 10.0.0.0/8", quote(range)));
    }
  }
  gate.trusted_proxies = Matcher{proxies};
}

void read_deny_status(Gate& gate, const Field& field) {
  const std::int64_t status = parse_count(scalar(field));
  if (status < 400 || status > 599) throw Error("deny_status must be from 400 to 599");
  gate.deny_status = static_cast<int>(status);
}

void read_ipv6_prefix(Gate& gate, const Field& field) {
  const std::int64_t prefix = parse_cost(scalar(field)).value_or(0);
  if (prefix < 1 || prefix > ipv6_bits)
    throw Error("ipv6_prefix must be a number of bits from 1 to 128, such as 56");
  gate.ipv6_prefix = static_cast<int>(prefix);
}

constexpr Choices<Reader<HeaderAttribute>, 2> header_keys{{
    {"header", [](HeaderAttribute& attribute, const Field& field) { attribute.header = scalar(field); }},
    {"default", [](HeaderAttribute& attribute, const Field& field) { attribute.fallback = scalar(field); }},
}};

void read_header_attributes(Gate& gate, const Field& field) {
  const auto fits_a_header = [](char letter) { return absl::ascii_isgraph(letter) && letter != ':'; };
  for (const Field& entry : fields(field, "user: {header: X-User-Id}")) {
    const std::string context = fmt::format("attribute {}: ", quote(entry.key));
    HeaderAttribute& attribute = gate.attributes.emplace_back(HeaderAttribute{.name = entry.key});
    read_keys(attribute, fields(entry, "{header: X-User-Id}"), header_keys, context);
    if (std::ranges::count(reserved_attributes, entry.key) +
            std::ranges::count(Gate::own_attributes, entry.key) >
        0) {
      throw Fault(entry.line, context + "that name has a meaning already; choose another");
    }
    if (attribute.header.empty() || !std::ranges::all_of(attribute.header, fits_a_header)) {
      throw Fault(entry.line, context + "it needs a header's name, as in {header: X-User-Id}");
    }
  }
  if (gate.attributes.size() > Gate::max_attributes) throw Error("it maps at most 32 attributes");
}

constexpr Choices<Reader<Gate>, 4> gate_keys{{
    {"trusted_proxies", read_trusted_proxies},
    {"deny_status", read_deny_status},
    {"ipv6_prefix", read_ipv6_prefix},
    {"attributes", read_header_attributes},
}};

}  // namespace

Gate read_gate(const Field& section) {
  Gate gate;
  read_keys(gate, fields(section, "{trusted_proxies: [127.0.0.1]}"), gate_keys, "gate: ");
  return gate;
}

}  // namespace penstock::rules
