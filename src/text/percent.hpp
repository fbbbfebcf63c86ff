#pragma once

#include <string>
#include <string_view>

namespace penstock {

/// Appends `text` with each %XX replaced by its byte. False if a % is not followed by two hex digits.
[[nodiscard]] bool percent_decode(std::string_view text, std::string& out);

}  // namespace penstock
