// Users' text: decoding it, and showing it in messages.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace penstock::rules {

/// In double quotes, shortened, and with anything that could steer a terminal or forge a log line escaped.
std::string quoted(std::string_view text);

/// `; did you mean "rate"?` for the closest candidate, or nothing if none is close.
std::string did_you_mean(std::string_view text, std::span<const std::string_view> candidates);

/// Appends `text` with each %XX replaced by its byte. False if a % is not followed by two hex digits.
[[nodiscard]] bool percent_decode(std::string_view text, std::string& out);

}  // namespace penstock::rules
