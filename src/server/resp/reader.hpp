// Bytes to commands, without I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace penstock::server::resp {

constexpr std::size_t max_command_bytes = 65536;
constexpr std::size_t max_words = 256;

using Words = std::span<const std::string_view>;

/// One connection's commands, in turn: arrays of bulk strings, or lines of words.
class CommandReader {
 public:
  enum class Event : std::uint8_t {
    need_more,
    command,
    fault,  ///< Nothing more can be read from this connection.
  };

  /// Where to put more bytes, after `need_more`; then say how many with `received`.
  std::span<char> space();
  void received(std::size_t size) { end_ += size; }
  Event next();

  /// At least one. Valid from the event until the next call.
  [[nodiscard]] Words words() const { return words_; }
  [[nodiscard]] std::string_view fault() const { return fault_; }
  /// Whether part of a command has arrived.
  [[nodiscard]] bool started() const { return begin_ < end_; }

 private:
  // Each takes what it reads from the front of `bytes`, and gives `command` if that was all there.
  Event read_array(std::string_view& bytes);
  Event read_length(std::string_view& bytes, char mark, std::size_t& length);
  Event read_line(std::string_view& bytes);
  Event fail(std::string_view cause);

  std::vector<char> buffer_ = std::vector<char>(4096);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::vector<std::string_view> words_;
  std::string_view fault_;
};

}  // namespace penstock::server::resp
