#include "replay/trace/decimal.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>

#include "replay/trace/scan.hpp"

namespace penstock::replay {
namespace {

/// Any number of this many digits fits in 64 bits.
constexpr int max_whole_digits = 19;

/// The digits of a number, without its marks. Those that cannot matter are not kept.
class Digits {
 public:
  void append(std::string_view run) {
    for (const char digit : run.substr(0, digits_.size() - size_)) digits_[size_++] = digit;
  }
  [[nodiscard]] int size() const { return size_; }

  /// The number that the digits from `first` up to `last` make, with zeros wherever there are none.
  [[nodiscard]] std::uint64_t value(int first, int last) const {
    std::uint64_t sum = 0;
    for (int i = std::max(first, 0); i < last; ++i) sum = sum * 10 + (i < size_ ? digits_[i] - '0' : 0);
    return sum;
  }

 private:
  std::array<char, 32> digits_{};
  int size_ = 0;
};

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

/// Zero if there is none.
std::optional<int> take_exponent(std::string_view& text) {
  if (!skip(text, 'e') && !skip(text, 'E')) return 0;
  const bool negative = !skip(text, '+') && skip(text, '-');
  const std::string_view digits = take_digits(text);
  std::uint8_t size = 0;
  if (std::from_chars(digits.begin(), digits.end(), size).ec != std::errc{}) return std::nullopt;
  return negative ? -size : size;
}

}  // namespace

std::optional<Decimal> parse_decimal(std::string_view text, Comma comma) {
  Digits digits;
  const std::string_view lead = take_digits(text);
  digits.append(lead);
  while (can_lead_groups(lead) && skip_group_mark(text, comma)) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3) return std::nullopt;
    digits.append(group);
  }
  const int whole_digits = digits.size();
  if (skip_fraction_mark(text, comma)) digits.append(take_digits(text));
  const std::optional<int> exponent = take_exponent(text);
  if (digits.size() == 0 || !exponent || !text.empty()) return std::nullopt;

  const int point = whole_digits + *exponent;
  if (std::max(point, whole_digits) > max_whole_digits) return std::nullopt;
  return Decimal{digits.value(0, point), static_cast<std::uint32_t>(digits.value(point, point + 6))};
}

bool could_be_thousands(std::string_view text, Comma comma) {
  return can_lead_groups(take_digits(text)) && skip_fraction_mark(text, comma) &&
         take_digits(text).size() == 3 && text.empty();
}

}  // namespace penstock::replay
