// Numbers as logs and spreadsheets write them, read without floating point.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace penstock::replay {

/// What a comma within a number means. A point always begins the fraction.
enum class Comma : std::uint8_t { thousands, fraction };

struct Decimal {
  std::uint64_t whole = 0;
  std::uint32_t millionths = 0;  ///< Rounded down.
};

/// Reads `12`, `12.5`, `1.25e1`, `1,250` and `1 250`. Empty for anything else, negative numbers included.
std::optional<Decimal> parse_decimal(std::string_view text, Comma comma);

/// Whether the text, like `1.250`, is a fraction in one country and a count of thousands in another.
bool could_be_thousands(std::string_view text, Comma comma);

}  // namespace penstock::replay
