#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <penstock/options.hpp>
#include <penstock/rules.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rules/matcher.hpp"
#include "rules/size.hpp"

namespace penstock::rules {

/// A limit's `overrides`, indexed so that one for each of many customers costs no more than one in all.
class Overrides {
 public:
  /// The rule has been checked.
  explicit Overrides(const LimitRule& rule);

  /// Whether the answer can depend on the time.
  [[nodiscard]] bool timed() const { return timed_; }

  /// `value_of(name)` gives the request's attribute, if it has it. Empty if the limit's own size holds.
  template <class ValueOf>
  [[nodiscard]] std::optional<Size> size_for(const ValueOf& value_of, Instant now) const {
    const Entry* entry = first_match(value_of, now);
    return entry != nullptr ? std::optional{size_at(value_of, entry, now, max_nested_ramps)} : std::nullopt;
  }

 private:
  /// A ramp that starts during another starts from where that one has got to, up to this depth.
  static constexpr int max_nested_ramps = 8;

  struct Entry {
    [[nodiscard]] Size on_ramp(const Size& start, Instant now) const;

    std::vector<Matcher> when;
    Instant from;
    Instant ramped;
    Instant until;
    Size size;
  };
  using Positions = std::vector<std::uint32_t>;
  struct Index {
    std::string attribute;
    absl::flat_hash_map<std::string, Positions> by_value{};
  };

  void index(const std::vector<Matcher>& when, std::uint32_t position);

  template <class ValueOf>
  [[nodiscard]] Size size_at(const ValueOf& value_of, const Entry* entry, Instant now, int depth) const {
    if (entry == nullptr) return own_;
    if (now >= entry->ramped || depth == 0) return entry->size;
    const Instant before = entry->from - std::chrono::microseconds{1};
    return entry->on_ramp(size_at(value_of, first_match(value_of, before), before, depth - 1), now);
  }

  template <class ValueOf>
  [[nodiscard]] const Entry* first_match(const ValueOf& value_of, Instant now) const {
    const auto holds = [&](const Matcher& matcher) {
      const std::optional<std::string_view> value = value_of(matcher.attribute());
      return value && matcher.matches(*value);
    };
    std::size_t first = entries_.size();
    const auto search = [&](const Positions& positions) {
      for (std::size_t i = 0; i < positions.size() && positions[i] < first; ++i) {
        const Entry& entry = entries_[positions[i]];
        if (entry.from <= now && now < entry.until && std::ranges::all_of(entry.when, holds))
          first = positions[i];
      }
    };
    for (const Index& index : indexes_) {
      const std::optional<std::string_view> value = value_of(index.attribute);
      if (!value) continue;
      const auto found = index.by_value.find(absl::string_view{value->data(), value->size()});
      if (found != index.by_value.end()) search(found->second);
    }
    search(unindexed_);
    return first < entries_.size() ? &entries_[first] : nullptr;
  }

  Size own_;
  std::vector<Entry> entries_;
  std::vector<Index> indexes_;
  Positions unindexed_;
  bool timed_ = false;
};

/// The limit's own settings, with those that the override gives in their place.
Size size_under(const OverrideRule& change, const LimitRule& rule);

}  // namespace penstock::rules
