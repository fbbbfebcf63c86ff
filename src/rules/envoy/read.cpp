#include "rules/envoy/read.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "rules/quantities.hpp"
#include "rules/yaml_json.hpp"
#include "text/ascii.hpp"
#include "text/quote.hpp"

namespace penstock::rules::envoy {
namespace {

using yaml::Fault;
using yaml::Node;

/// A map whose keys are known. As in Envoy's service, they are spelt exactly, and null is the same as absent.
class Fields {
 public:
  Fields(const Node& map, std::string_view what, std::initializer_list<std::string_view> keys) : map_(map) {
    if (map.kind != Node::Kind::map) {
      throw Fault(map.line, fmt::format("{} is a map of {}", what, fmt::join(keys, ", ")));
    }
    for (const Node::Field& field : map.fields) {
      if (std::ranges::count(keys, field.key) > 0) continue;
      std::string hint = did_you_mean(field.key, {keys.begin(), keys.size()});
      if (hint.empty()) hint = fmt::format("; expected one of {}", fmt::join(keys, ", "));
      throw Fault(field.line, fmt::format("unknown key {} in {}{}", quote(field.key), what, hint));
    }
  }

  [[nodiscard]] const Node* find(std::string_view key) const {
    const auto field = std::ranges::find(map_.fields, key, &Node::Field::key);
    return field == map_.fields.end() || field->value->kind == Node::Kind::null ? nullptr
                                                                                : field->value.get();
  }

  [[nodiscard]] Fault fault(std::string_view key, const std::string& cause) const {
    const auto field = std::ranges::find(map_.fields, key, &Node::Field::key);
    return {field == map_.fields.end() ? map_.line : field->line, cause};
  }

  [[nodiscard]] std::string text(std::string_view key) const {
    const Node* value = find(key);
    if (value == nullptr) return {};
    if (value->kind != Node::Kind::scalar) throw fault(key, fmt::format("{} takes a plain value", key));
    return value->text;
  }

  [[nodiscard]] bool flag(std::string_view key) const {
    const std::string word = text(key);
    const auto is_word = [&](std::string_view other) { return same_words(word, other); };
    if (std::ranges::any_of(std::array{"true", "yes", "on", "y"}, is_word)) return true;
    if (std::ranges::any_of(std::array{"", "false", "no", "off", "n"}, is_word)) return false;
    throw fault(key, fmt::format("{} is true or false, not {}", key, quote(word)));
  }

  [[nodiscard]] std::uint32_t count(std::string_view key) const {
    std::string digits = text(key);
    std::erase(digits, '_');
    const std::optional<std::int64_t> number = digits.empty() ? 0 : parse_cost(digits);
    if (!number || !std::in_range<std::uint32_t>(*number)) {
      throw fault(key,
                  fmt::format("{} is a whole number from 0 to 4294967295, not {}", key, quote(text(key))));
    }
    return static_cast<std::uint32_t>(*number);
  }

  [[nodiscard]] std::span<const std::shared_ptr<const Node>> list(std::string_view key) const {
    const Node* value = find(key);
    if (value == nullptr) return {};
    if (value->kind != Node::Kind::list) throw fault(key, fmt::format("{} takes a list", key));
    return value->items;
  }

 private:
  const Node& map_;
};

RateLimit read_limit(const Node& map) {
  const Fields fields{map, "rate_limit", {"unit", "requests_per_unit", "unlimited", "name", "replaces"}};
  RateLimit limit{.requests_per_unit = fields.count("requests_per_unit"),
                  .unit = unit_named(fields.text("unit")),
                  .unlimited = fields.flag("unlimited"),
                  .name = fields.text("name")};
  // A name goes into replies, which hold only UTF-8. This throws for any other text.
  if (!limit.name.empty()) yaml::to_json(*fields.find("name"));
  if (limit.unlimited && limit.unit != 0) throw fields.fault("unit", "an unlimited rate_limit has no unit");
  if (!limit.unlimited && limit.unit == 0) {
    throw fields.fault("unit",
                       fmt::format("the unit {} is not second, minute, hour, day, week, month or year",
                                   quote(fields.text("unit"))));
  }
  for (const auto& item : fields.list("replaces")) {
    std::string name = Fields{*item, "an item of replaces", {"name"}}.text("name");
    if (name.empty()) throw Fault(item->line, "an item of replaces has no name");
    if (name == limit.name) throw Fault(item->line, fmt::format("{} replaces itself", quote(name)));
    limit.replaces.push_back(std::move(name));
  }
  return limit;
}

void read_children(const Fields& parent_fields, Descriptor& parent) {
  for (const auto& item : parent_fields.list("descriptors")) {
    const Fields fields{*item,
                        "a descriptor",
                        {"key", "value", "descriptors", "rate_limit", "shadow_mode", "share_threshold",
                         "quota_mode", "detailed_metric", "value_to_metric", "metadata"}};
    Descriptor child;
    child.key = fields.text("key");
    child.value = fields.text("value");
    child.share_threshold = fields.flag("share_threshold");
    if (child.key.empty()) throw Fault(item->line, "a descriptor has no key");
    if (child.share_threshold && !child.is_wildcard()) {
      throw fields.fault("share_threshold", "share_threshold needs a value with a * in it");
    }
    if (const Node* limit = fields.find("rate_limit")) {
      child.limit = read_limit(*limit);
      child.limit->shadow_mode = fields.flag("shadow_mode");
      child.limit->quota_mode = fields.flag("quota_mode");
    }
    read_children(fields, child);
    if (!parent.adopt(std::move(child))) {
      throw Fault(item->line, fmt::format("the descriptor with key {} and value {} is defined twice",
                                          quote(fields.text("key")), quote(fields.text("value"))));
    }
  }
}

}  // namespace

bool is_its_format(const Node& root) {
  return std::ranges::any_of(root.fields, [](const Node::Field& field) {
    return field.key == "domain" || field.key == "descriptors";
  });
}

void read_domain(const Node& root, bool merge_domains, Domains& domains) {
  const Fields fields{root, "a file in the format of Envoy's ratelimit service", {"domain", "descriptors"}};
  const std::string name = fields.text("domain");
  if (name.empty()) throw fields.fault("domain", "the file has no domain");
  const auto [domain, fresh] = domains.try_emplace(name);
  if (!fresh && !merge_domains) {
    throw fields.fault(
        "domain",
        fmt::format("another file has the domain {} too; to join them, give --merge-domains", quote(name)));
  }
  read_children(fields, domain->second);
}

}  // namespace penstock::rules::envoy
