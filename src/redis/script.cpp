#include "redis/script.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

#include "redis/protocol.hpp"

namespace penstock::redis {

Script::Script(std::string_view text) : text_(text) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  hash_ = fmt::format("{:02x}", fmt::join(digest, ""));
}

void Arguments::begin(std::size_t keys) {
  words_ = 0;
  bytes_.clear();
  add(fmt::format_int{keys}.c_str());
}

void Arguments::add(std::string_view word) {
  ++words_;
  add_word(bytes_, word);
}

void Arguments::write_command(std::string& out, const Script& script, bool in_full) const {
  begin_command(out, words_ + 2);
  add_word(out, in_full ? "EVAL" : "EVALSHA");
  add_word(out, in_full ? script.text() : script.hash());
  out += bytes_;
}

}  // namespace penstock::redis
