#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace penstock {

/// Takes `prefix` and two hexadecimal digits from the front of `text`, or nothing.
std::optional<char> take_encoded_byte(std::string_view& text, std::string_view prefix);

/// Appends `text` with each %XX replaced by its byte. False if a % is not followed by two hex digits.
[[nodiscard]] bool percent_decode(std::string_view text, std::string& out);

}  // namespace penstock
