#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <penstock/attributes.hpp>
#include <string>
#include <string_view>

#include "rules/limit.hpp"

namespace penstock::engine {

/// Applies to the values that a policy reads.
constexpr std::size_t max_value_bytes = 8192;

/// Whoever derives `ip` gives an IPv6 client's network in this attribute too. Keys are then made of the
/// network, while conditions still see the address.
constexpr std::string_view ip_network_attribute = "ip/network";

/// Reads a request's attributes for one rule, and keeps the first thing it finds wrong.
class AttributeReader {
 public:
  AttributeReader(std::string_view kind, const rules::Name& rule, Attributes attributes)
      : kind_(kind), rule_(rule), attributes_(attributes) {}

  /// Empty if it is absent or at fault.
  std::optional<std::string_view> find(std::string_view name) {
    std::optional<std::string_view> found;
    for (const Attribute& attribute : attributes_) {
      if (attribute.name() != name) continue;
      if (found && *found != attribute.value()) complain(name, "was given twice");
      found = attribute.value();
    }
    if (found && found->size() > max_value_bytes) complain(name, "is longer than 8192 bytes");
    return fault ? std::nullopt : found;
  }

  /// The value as part of a key.
  std::optional<std::string_view> find_key(std::string_view name) {
    if (name == "ip") {
      if (const std::optional<std::string_view> network = find(ip_network_attribute)) return network;
    }
    return find(name);
  }

  /// As find_key, but an absent one is a fault.
  std::string_view require(std::string_view name) {
    if (const std::optional<std::string_view> found = find_key(name)) return *found;
    complain(name, "the request lacks");
    return {};
  }

  bool applies(const rules::Limit& limit) {
    return std::ranges::all_of(limit.when, [&](const rules::Matcher& matcher) {
      const std::optional<std::string_view> found = find(matcher.attribute());
      return found && matcher.matches(*found);
    });
  }

  /// What the limit would charge for a request of this cost.
  std::int64_t cost(const rules::Limit& limit, std::int64_t request_cost) {
    if (const auto* fixed = std::get_if<std::int64_t>(&limit.rule.cost)) return *fixed;
    const auto* name = std::get_if<std::string>(&limit.rule.cost);
    return name == nullptr ? request_cost : cost_in(*name, request_cost);
  }

  std::optional<std::string> fault;

 private:
  std::int64_t cost_in(std::string_view name, std::int64_t request_cost);
  [[gnu::cold]] void complain(std::string_view name, std::string_view problem);

  std::string_view kind_;
  const rules::Name& rule_;
  Attributes attributes_;
};

}  // namespace penstock::engine
