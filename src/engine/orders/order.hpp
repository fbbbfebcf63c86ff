// An operator's order, and its form on the board. That is part of stored format 1, in the fields of
// engine/fields.hpp.
//
//   name   its subject (`size`, `ban` or `phase`), the rule's name and any key's hash, with spaces between
//   text   kind; rule; 1 and the key, or 0; when it was given; by whom; the number of attributes, and each
//          name and value; then for a size: the rate's count and period, the burst + 1, the concurrency + 1
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/journal.hpp"
#include "rules/key_id.hpp"
#include "rules/rulebook.hpp"
#include "rules/size.hpp"
#include "store/pins.hpp"

namespace penstock::engine {

struct Order {
  /// The numbers are stored.
  enum class Kind : std::uint8_t { set = 0, ban = 1, trip = 2, force_close = 3 };

  /// Whether a limit can be given that size and keep what its keys have used. A window with another period
  /// has other counters, so every key would start afresh.
  static bool keeps_counters(const rules::Size& size, const rules::Limit& limit);
  /// Empty if it is not an order that this release knows.
  static std::optional<Order> of(const store::Pin& pin);
  /// How orders name a limit's key. Unlike its counter's name, this outlasts a change of algorithm.
  static rules::KeyId key_of(const rules::Limit& limit, std::string_view packed_values);

  [[nodiscard]] store::Pin pin() const;
  /// Orders with the same name replace each other.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string key_text() const;
  /// Such as `set to 5/s` or `banned`.
  [[nodiscard]] std::string effect() const;
  /// Whether these rules still have what it is about.
  [[nodiscard]] bool fits(const rules::Rulebook& book) const;
  [[nodiscard]] bool holds_at(Instant now) const { return !until || now < *until; }

  Kind kind = Kind::set;
  std::string rule{};
  std::optional<rules::KeyId> key{};  ///< Empty is every key.
  KeyLabel label{};
  rules::Size size{};
  Instant given{};
  std::optional<Instant> until{};
  std::string by{};  ///< The address that it came from.
};

std::string_view to_string(Order::Kind kind);
/// Such as `5/s, burst 10` or `20 at once`.
std::string in_words(const rules::Size& size);

}  // namespace penstock::engine
