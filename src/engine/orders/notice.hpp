// Something that an operator has done, which every node must hear of once. It is a pin that soon ends. Its
// form is part of stored format 1, in the fields of engine/fields.hpp.
//
//   name   `notice`, the kind, the rule's name and each key's hash, with spaces between
//   text   kind; rule; the number of keys, and each; its life; a random number
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "algorithms/units.hpp"
#include "rules/key_id.hpp"
#include "store/pins.hpp"

namespace penstock::engine {

struct Notice {
  /// The numbers are stored, and go on from those of Order::Kind. Engine::act_on says what each does.
  enum class Kind : std::uint8_t { breaker_reset = 4, counters_reset = 5 };
  static constexpr std::int64_t max_keys = 64;

  /// Empty if it is not a notice. Its kind may be one of a later release.
  static std::optional<Notice> of(const store::Pin& pin);

  /// No two are equal, so that the same thing done twice is heard twice.
  [[nodiscard]] store::Pin pin() const;
  /// Notices with the same name replace each other.
  [[nodiscard]] std::string name() const;

  Kind kind = Kind::breaker_reset;
  std::string rule{};
  std::vector<rules::KeyId> keys{};
  Instant given{};
  /// A node that starts, or gets back to Redis, within this time still hears it.
  algorithms::Micros life{0};
};

}  // namespace penstock::engine
