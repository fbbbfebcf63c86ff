#include "text/percent.hpp"

#include <charconv>
#include <cstdint>

namespace penstock {

bool percent_decode(std::string_view text, std::string& out) {
  for (std::size_t percent = text.find('%'); percent != std::string_view::npos; percent = text.find('%')) {
    const std::string_view hex = text.substr(percent + 1, 2);
    std::uint8_t byte = 0;
    if (std::from_chars(hex.begin(), hex.end(), byte, 16).ptr - hex.begin() != 2) return false;
    out.append(text.substr(0, percent)).push_back(static_cast<char>(byte));
    text.remove_prefix(percent + 3);
  }
  out.append(text);
  return true;
}

}  // namespace penstock
