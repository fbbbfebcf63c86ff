#include "server/resp/reader.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "text/scan.hpp"

namespace penstock::server::resp {
namespace {

using Event = CommandReader::Event;

constexpr std::string_view line_end = "\r\n";
constexpr std::string_view too_long = "a command is at most 64 KiB";
constexpr std::string_view too_many_words = "a command has at most 256 words";

}  // namespace

std::span<char> CommandReader::space() {
  const bool filled = end_ == buffer_.size();
  std::shift_left(buffer_.data(), buffer_.data() + end_, static_cast<std::ptrdiff_t>(begin_));
  end_ -= std::exchange(begin_, 0);
  if (filled) buffer_.resize(std::min(buffer_.size() * 4, max_command_bytes));
  return std::span{buffer_}.subspan(end_);
}

Event CommandReader::next() {
  words_.clear();
  while (words_.empty()) {
    std::string_view bytes{buffer_.data() + begin_, end_ - begin_};
    const Event event = bytes.starts_with('*') ? read_array(bytes) : read_line(bytes);
    if (event == Event::need_more && end_ - begin_ == max_command_bytes) return fail(too_long);
    if (event != Event::command) return event;
    begin_ = end_ - bytes.size();
  }
  return Event::command;
}

Event CommandReader::read_array(std::string_view& bytes) {
  std::size_t count = 0;
  if (const Event event = read_length(bytes, '*', count); event != Event::command) return event;
  if (count > max_words) return fail(too_many_words);
  while (words_.size() < count) {
    std::size_t size = 0;
    if (const Event event = read_length(bytes, '$', size); event != Event::command) return event;
    if (size > max_command_bytes) return fail(too_long);
    if (bytes.size() < size + line_end.size()) return Event::need_more;
    words_.push_back(bytes.substr(0, size));
    bytes.remove_prefix(size);
    if (!skip(bytes, line_end)) return fail("a bulk string is longer than its length says");
  }
  return Event::command;
}

Event CommandReader::read_length(std::string_view& bytes, char mark, std::size_t& length) {
  constexpr std::size_t max_digits = 18;
  if (bytes.empty()) return Event::need_more;
  if (!skip(bytes, mark)) return fail("a command is an array of bulk strings");
  const std::string_view digits = take_digits(bytes);
  if (digits.size() > max_digits) return fail(too_long);
  if (bytes.empty() || bytes == "\r") return Event::need_more;
  if (digits.empty() || !skip(bytes, line_end)) return fail("a length is not a whole number");
  std::from_chars(digits.begin(), digits.end(), length);
  return Event::command;
}

/// A web page can have a browser send this port commands, in a request's body or within a TLS handshake.
/// Neither gets past its first line.
Event CommandReader::read_line(std::string_view& bytes) {
  const bool whole = bytes.find('\n') != std::string_view::npos;
  std::string_view line = take_until(bytes, '\n');
  if (line.ends_with('\r')) line.remove_suffix(1);
  const auto is_control = [](unsigned char letter) { return letter < ' ' && letter != '\t'; };
  if (std::ranges::any_of(line.substr(0, whole ? line.size() : 1), is_control)) {
    return fail("this port takes the Redis protocol, without TLS");
  }
  if (!whole) return Event::need_more;
  if (line.substr(line.rfind(' ') + 1).starts_with("HTTP/"))
    return fail("this port takes the Redis protocol, not HTTP");
  if (line.find('"') != std::string_view::npos) return fail("an inline command cannot hold quotes");
  for (line = trimmed(line); !line.empty(); line = trimmed(line)) {
    if (words_.size() == max_words) return fail(too_many_words);
    words_.push_back(take_until(line, ' '));
  }
  return Event::command;
}

Event CommandReader::fail(std::string_view cause) {
  fault_ = cause;
  return Event::fault;
}

}  // namespace penstock::server::resp
