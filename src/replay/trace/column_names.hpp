#pragma once

#include <span>
#include <string>
#include <string_view>

namespace penstock::replay {

/// In lower case and without spaces or punctuation, so that `User ID`, `userId` and `user_id` are one name.
std::string folded(std::string_view name);

/// The first few names, quoted, for a message.
std::string listed(std::span<const std::string> names);

}  // namespace penstock::replay
