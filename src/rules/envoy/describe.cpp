#include "rules/envoy/describe.hpp"

#include <fmt/format.h>

#include <vector>

#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::rules::envoy {
namespace {

std::string entry_text(const Descriptor& descriptor) {
  const std::string key = quote(descriptor.key);
  if (descriptor.value.empty()) return "each " + key;
  if (!descriptor.is_wildcard()) return fmt::format("{} = {}", key, quote(descriptor.value));
  if (descriptor.share_threshold) return fmt::format("all {} like {} together", key, quote(descriptor.value));
  return fmt::format("each {} like {}", key, quote(descriptor.value));
}

std::string limit_text(const RateLimit& limit) {
  const std::int64_t count = limit.requests_per_unit;
  const std::chrono::seconds length = units[limit.unit].length;
  std::string text = limit.unlimited ? "unlimited." : format_rate({count, length}) + ".";
  if (limit.shadow_mode) {
    text += " In shadow mode: it counts, and never refuses.";
  } else if (!limit.unlimited) {
    text += count == 0 ? " Admits nothing."
                       : fmt::format(" Admits at most {} in the {} around a window's end.", 2 * count,
                                     format_duration(length));
  }
  if (limit.quota_mode) text += " Refuses only when all of a request's quotas are spent.";
  if (!limit.name.empty()) text += fmt::format(" Named {}.", quote(limit.name));
  for (const std::string& name : limit.replaces) text += fmt::format(" Replaces {}.", quote(name));
  return text;
}

void describe_children(const Descriptor& parent, const std::string& indent, std::string& text) {
  for (const Descriptor& child : parent.children()) {
    text += indent + entry_text(child);
    if (child.limit) {
      text += ": " + limit_text(*child.limit);
    } else if (child.children().empty()) {
      text += ": no limit.";
    }
    text += '\n';
    describe_children(child, indent + "  ", text);
  }
}

}  // namespace

std::string describe(const Domains& domains) {
  std::string text;
  for (const auto& [name, root] : domains) {
    text += fmt::format("domain {}: fixed windows on the clock, in which refused requests count too\n",
                        quote(name));
    text += "  While Redis is away, each node enforces its share.\n";
    describe_children(root, "  ", text);
    text += '\n';
  }
  return text;
}

}  // namespace penstock::rules::envoy
