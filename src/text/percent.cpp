#include "text/percent.hpp"

#include <charconv>
#include <cstdint>

namespace penstock {

std::optional<char> take_encoded_byte(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix) || text.size() < prefix.size() + 2) return std::nullopt;
  const std::string_view digits = text.substr(prefix.size(), 2);
  std::uint8_t byte = 0;
  if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) return std::nullopt;
  text.remove_prefix(prefix.size() + 2);
  return static_cast<char>(byte);
}

bool percent_decode(std::string_view text, std::string& out) {
  for (std::size_t percent = text.find('%'); percent != std::string_view::npos; percent = text.find('%')) {
    out.append(text.substr(0, percent));
    text.remove_prefix(percent);
    const std::optional<char> byte = take_encoded_byte(text, "%");
    if (!byte) return false;
    out += *byte;
  }
  out.append(text);
  return true;
}

}  // namespace penstock
