#include "replay/trace/column_names.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "text/quote.hpp"

namespace penstock::replay {

std::string folded(std::string_view name) {
  std::string plain;
  for (const char letter : name) {
    if (!absl::ascii_ispunct(letter) && !absl::ascii_isspace(letter)) plain += absl::ascii_tolower(letter);
  }
  return plain;
}

std::string listed(std::span<const std::string> names) {
  constexpr std::size_t max_listed = 40;
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), max_listed))) {
    list += (list.empty() ? "" : ", ") + quote(name);
  }
  return names.size() > max_listed ? list + " and more" : list;
}

}  // namespace penstock::replay
