#pragma once

#include <absl/strings/match.h>

#include <string_view>

namespace penstock {

/// Equal but for the case of ASCII letters.
inline bool same_words(std::string_view left, std::string_view right) {
  return absl::EqualsIgnoreCase({left.data(), left.size()}, {right.data(), right.size()});
}

}  // namespace penstock
