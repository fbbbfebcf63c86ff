#include "server/token.hpp"

#include <openssl/crypto.h>

#include "text/ascii.hpp"

namespace penstock::server {

bool is_token(std::string_view given, std::string_view token) {
  return given.size() == token.size() && CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

bool bears_token(std::string_view authorization, std::string_view token) {
  constexpr std::string_view scheme = "Bearer ";
  return same_words(authorization.substr(0, scheme.size()), scheme) &&
         is_token(authorization.substr(scheme.size()), token);
}

}  // namespace penstock::server
