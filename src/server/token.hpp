#pragma once

#include <string_view>

namespace penstock::server {

/// Takes no less time for a worse guess of the right length.
bool is_token(std::string_view given, std::string_view token);
/// Whether an Authorization header is `Bearer` and the token.
bool bears_token(std::string_view authorization, std::string_view token);

}  // namespace penstock::server
