#include "rules/envoy/domains.hpp"

#include <utility>

#include "text/ascii.hpp"
#include "text/scan.hpp"

namespace penstock::rules::envoy {
namespace {

absl::string_view as_key(std::string_view text) { return {text.data(), text.size()}; }

/// Unlike in our own globs, `?` is a letter like any other. `pattern` has a `*`.
bool wildcard_matches(std::string_view pattern, std::string_view text) {
  if (!skip(text, take_until(pattern, '*'))) return false;
  while (pattern.find('*') != std::string_view::npos) {
    const std::string_view middle = take_until(pattern, '*');
    const std::size_t at = text.find(middle);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + middle.size());
  }
  return text.ends_with(pattern);
}

}  // namespace

std::uint32_t unit_named(std::string_view name) {
  for (std::uint32_t number = 1; number < units.size(); ++number) {
    if (same_words(name, units[number].name)) return number;
  }
  return 0;
}

bool Descriptor::adopt(Descriptor child) {
  Choices& choices = by_key_[child.key];
  if (!choices.by_value.emplace(child.value, children_.size()).second) return false;
  if (child.is_wildcard()) choices.wildcards.push_back(children_.size());
  children_.push_back(std::move(child));
  return true;
}

const RateLimit* Descriptor::find_limit(std::span<Attribute> entries) const {
  const Descriptor* reached = this;
  for (Attribute& entry : entries) {
    reached = reached->child_for(entry);
    if (reached == nullptr) return nullptr;
    if (reached->share_threshold) entry = {entry.name(), reached->value};
  }
  return reached->limit ? &*reached->limit : nullptr;
}

/// The exact value, else the first wildcard that matches, else the child without a value.
const Descriptor* Descriptor::child_for(const Attribute& entry) const {
  const auto found = by_key_.find(as_key(entry.name()));
  if (found == by_key_.end()) return nullptr;
  const Choices& choices = found->second;
  const auto with_value = [&](std::string_view text) {
    const auto child = choices.by_value.find(as_key(text));
    return child == choices.by_value.end() ? nullptr : &children_[child->second];
  };
  if (const Descriptor* exact = entry.value().empty() ? nullptr : with_value(entry.value())) return exact;
  for (const std::size_t position : choices.wildcards) {
    if (wildcard_matches(children_[position].value, entry.value())) return &children_[position];
  }
  return with_value("");
}

}  // namespace penstock::rules::envoy
