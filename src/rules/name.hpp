#pragma once

#include <cstddef>
#include <string_view>

namespace penstock::rules {

/// A rule's name, kept for the life of the process so that decisions and handles can outlive a reload.
struct Name {
  std::string_view text;
  std::size_t id = 0;  ///< Small, and the same for the same text.
};

/// Thread-safe.
Name intern(std::string_view text);

}  // namespace penstock::rules
