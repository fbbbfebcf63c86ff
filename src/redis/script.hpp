#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace penstock::redis {

/// Lua for Redis to run. It does not own its text.
class Script {
 public:
  explicit Script(std::string_view text);

  [[nodiscard]] std::string_view text() const { return text_; }
  /// The name by which Redis knows it.
  [[nodiscard]] std::string_view hash() const { return hash_; }

 private:
  std::string_view text_;
  std::string hash_;
};

/// The words that follow a script in its command: the number of keys, the keys, then any others.
class Arguments {
 public:
  /// Starts afresh.
  void begin(std::size_t keys);
  void add(std::string_view word);

  /// Appends the whole command, with the script by its hash unless `in_full`.
  void write_command(std::string& out, const Script& script, bool in_full) const;

 private:
  std::size_t words_ = 0;
  std::string bytes_;
};

}  // namespace penstock::redis
