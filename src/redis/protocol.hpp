// Commands to bytes and bytes to replies (RESP2), without I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct redisReader;
struct redisReply;

namespace penstock::redis {

/// A command is its number of words, then each word.
void begin_command(std::string& out, std::size_t words);
void add_word(std::string& out, std::string_view word);
void add_command(std::string& out, std::initializer_list<std::string_view> words);

/// A view of a reply, or of one of its elements.
class Reply {
 public:
  explicit Reply(const redisReply& reply) : reply_(&reply) {}

  [[nodiscard]] bool is_error() const;
  /// Whether this is an error whose first word is `code`.
  [[nodiscard]] bool is_error(std::string_view code) const;
  /// Empty unless this is a string, a status or an error.
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  /// Zero unless this is an array.
  [[nodiscard]] std::size_t size() const;
  Reply operator[](std::size_t index) const;
  /// In an array of names and values, the text of the value with this name, or nothing.
  [[nodiscard]] std::string_view field(std::string_view name) const;

 private:
  const redisReply* reply_;
};

/// Without a reply, the server is away or the connection was lost: the command may or may not have run.
using ReplyHandler = std::function<void(std::optional<Reply>)>;

class ReplyReader {
 public:
  ReplyReader();

  void feed(std::string_view bytes);
  /// The next whole reply, valid until the next call.
  std::optional<Reply> next();
  /// Empty unless the bytes were not Redis's protocol.
  [[nodiscard]] std::string_view fault() const;

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  std::unique_ptr<void, void (*)(void*)> reply_;
};

}  // namespace penstock::redis
