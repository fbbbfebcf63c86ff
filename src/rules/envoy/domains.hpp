// Rules in the format of Envoy's ratelimit service: for each domain, a tree of descriptors.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <penstock/attributes.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::rules::envoy {

struct Unit {
  std::string_view name;
  std::chrono::seconds length;
};

/// By their numbers on the wire, where 0 is no unit.
constexpr std::array<Unit, 8> units{{
    {"UNKNOWN", {}},
    {"SECOND", std::chrono::seconds{1}},
    {"MINUTE", std::chrono::minutes{1}},
    {"HOUR", std::chrono::hours{1}},
    {"DAY", std::chrono::days{1}},
    {"MONTH", std::chrono::days{30}},
    {"YEAR", std::chrono::days{365}},
    {"WEEK", std::chrono::days{7}},
}};

/// In any letter case. 0 if there is no such unit.
std::uint32_t unit_named(std::string_view name);

struct RateLimit {
  std::uint32_t requests_per_unit = 0;
  std::uint32_t unit = 0;
  bool unlimited = false;
  bool shadow_mode = false;
  bool quota_mode = false;
  std::string name{};
  std::vector<std::string> replaces{};
};

class Descriptor {
 public:
  /// False if a child has that key and value already.
  [[nodiscard]] bool adopt(Descriptor child);
  [[nodiscard]] const std::vector<Descriptor>& children() const { return children_; }

  /// The limit of the descriptor that the last of `entries` leads to, or null. An entry that meets
  /// `share_threshold` has its value replaced by the pattern.
  [[nodiscard]] const RateLimit* find_limit(std::span<Attribute> entries) const;

  [[nodiscard]] bool is_wildcard() const { return value.find('*') != std::string::npos; }

  std::string key;
  std::string value;  ///< Empty matches every value.
  bool share_threshold = false;
  std::optional<RateLimit> limit;

 private:
  /// Positions of the children that have one key.
  struct Choices {
    absl::flat_hash_map<std::string, std::size_t> by_value;
    std::vector<std::size_t> wildcards;
  };

  [[nodiscard]] const Descriptor* child_for(const Attribute& entry) const;

  std::vector<Descriptor> children_;
  absl::flat_hash_map<std::string, Choices> by_key_;
};

/// Each domain's root, which has only children.
using Domains = std::map<std::string, Descriptor, std::less<>>;

}  // namespace penstock::rules::envoy
