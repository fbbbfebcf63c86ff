// Values to bytes, without I/O.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

namespace penstock::server::resp {

enum class Version : std::uint8_t { resp2 = 2, resp3 = 3 };

/// Appends to a string that outlives it.
class Writer {
 public:
  Writer(std::string& out, Version version) : out_(out), version_(version) {}

  /// These two take one line, in which any text of a client's has been quoted.
  Writer& status(std::string_view line) { return put('+', line); }
  Writer& error(std::string_view line) { return put('-', line); }

  Writer& integer(std::int64_t value) { return put(':', value); }
  Writer& null() { return version_ == Version::resp3 ? put('_', "") : put('$', -1); }
  /// 1 or 0 in both versions, so that a program reads the same whichever its client speaks.
  Writer& flag(bool value) { return integer(value ? 1 : 0); }
  Writer& text_or_null(std::string_view value) { return value.empty() ? null() : text(value); }
  Writer& text(std::string_view value) {
    put('$', std::ssize(value));
    out_.append(value).append("\r\n");
    return *this;
  }

  /// The items, or the keys and values, come next.
  Writer& array(std::int64_t items) { return put('*', items); }
  Writer& map(std::int64_t keys) { return version_ == Version::resp3 ? put('%', keys) : array(2 * keys); }

 private:
  Writer& put(char mark, std::string_view line) {
    out_.append(1, mark).append(line).append("\r\n");
    return *this;
  }

  Writer& put(char mark, std::int64_t number) {
    std::array<char, 24> line{mark};
    const char* end = std::copy_n("\r\n", 2, std::to_chars(&line[1], &line[21], number).ptr);
    out_.append(line.data(), end - line.data());
    return *this;
  }

  std::string& out_;
  Version version_;
};

}  // namespace penstock::server::resp
