#include "replay/trace/decimal.hpp"

#include <array>
#include <charconv>
#include <cstddef>

#include "text/scan.hpp"

namespace penstock::replay {
namespace {

constexpr int max_digits = 19;

constexpr std::array<std::uint64_t, max_digits + 1> powers_of_ten = [] {
  std::array<std::uint64_t, max_digits + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// The first 19 significant digits of a number, which fit in 64 bits and are more than any time needs.
struct Digits {
  std::uint64_t value = 0;
  int dropped = 0;

  /// Returns how many digits `text` began with.
  int take(std::string_view& text) {
    const std::string_view run = take_digits(text);
    std::uint64_t sum = value;
    std::size_t used = 0;
    for (; used < run.size() && sum < powers_of_ten[max_digits - 1]; ++used)
      sum = sum * 10 + (run[used] - '0');
    value = sum;
    dropped += static_cast<int>(run.size() - used);
    return static_cast<int>(run.size());
  }
};

/// `value` times 10 to the `exponent`.
std::optional<Decimal> scaled(std::uint64_t value, int exponent) {
  if (exponent >= 0) {
    if (exponent > max_digits || value >= powers_of_ten[max_digits - exponent]) return std::nullopt;
    return Decimal{value * powers_of_ten[exponent], 0};
  }
  const int decimals = -exponent;
  const auto drop = [](std::uint64_t number, int count) {
    return count > max_digits ? 0 : number / powers_of_ten[count];
  };
  const std::uint64_t whole = drop(value, decimals);
  const std::uint64_t fraction = whole == 0 ? value : value - whole * powers_of_ten[decimals];
  const std::uint64_t millionths =
      decimals > 6 ? drop(fraction, decimals - 6) : fraction * powers_of_ten[6 - decimals];
  return Decimal{whole, static_cast<std::uint32_t>(millionths)};
}

bool skip_fraction_mark(std::string_view& text, Comma comma) {
  return skip(text, '.') || (comma == Comma::fraction && skip(text, ','));
}

bool skip_group_mark(std::string_view& text, Comma comma) {
  return (comma == Comma::thousands && skip(text, ',')) || skip(text, ' ') || skip(text, '\'') ||
         skip(text, "\u00A0") || skip(text, "\u202F");
}

bool can_lead_groups(std::string_view digits) {
  return !digits.empty() && digits.size() <= 3 && digits.front() != '0';
}

std::optional<int> take_exponent(std::string_view& text) {
  if (!skip(text, 'e') && !skip(text, 'E')) return std::nullopt;
  const bool negative = !skip(text, '+') && skip(text, '-');
  const std::string_view digits = take_digits(text);
  std::uint8_t size = 0;
  if (std::from_chars(digits.begin(), digits.end(), size).ec != std::errc{}) return std::nullopt;
  return negative ? -size : size;
}

}  // namespace

std::optional<Decimal> parse_decimal(std::string_view text, Comma comma) {
  const std::string_view start = text;
  Digits digits;
  const std::string_view lead = start.substr(0, digits.take(text));
  while (!text.empty() && can_lead_groups(lead) && skip_group_mark(text, comma)) {
    if (digits.take(text) != 3) return std::nullopt;
  }
  const int decimals = skip_fraction_mark(text, comma) ? digits.take(text) : 0;
  const std::optional<int> exponent = text.empty() ? 0 : take_exponent(text);
  if ((lead.empty() && decimals == 0) || !exponent || !text.empty()) return std::nullopt;
  return scaled(digits.value, *exponent + digits.dropped - decimals);
}

bool could_be_thousands(std::string_view text, Comma comma) {
  return can_lead_groups(take_digits(text)) && skip_fraction_mark(text, comma) &&
         take_digits(text).size() == 3 && text.empty();
}

}  // namespace penstock::replay
