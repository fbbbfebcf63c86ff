#include "redis/protocol.hpp"

#include <hiredis/hiredis.h>

#include <array>
#include <charconv>
#include <new>

namespace penstock::redis {
namespace {

void add_length(std::string& out, char type, std::size_t length) {
  std::array<char, 24> line{type};
  const auto size = std::to_chars(&line[1], &line[21], length).ptr - line.data();
  line[size] = '\r';
  line[size + 1] = '\n';
  out.append(line.data(), size + 2);
}

}  // namespace

void begin_command(std::string& out, std::size_t words) { add_length(out, '*', words); }

void add_word(std::string& out, std::string_view word) {
  add_length(out, '$', word.size());
  out.append(word).append("\r\n");
}

void add_command(std::string& out, std::initializer_list<std::string_view> words) {
  begin_command(out, words.size());
  for (const std::string_view word : words) add_word(out, word);
}

bool Reply::is_error() const { return reply_->type == REDIS_REPLY_ERROR; }

bool Reply::is_error(std::string_view code) const {
  if (!is_error()) return false;
  // Redis 6.2 puts the error of a command in a script at the end of one of its own.
  const std::size_t inner =
      text().starts_with("ERR Error running script") ? text().find(": -") : std::string_view::npos;
  const std::string_view error = text().substr(inner == std::string_view::npos ? 0 : inner + 3);
  return error.substr(0, error.find(' ')) == code;
}

std::string_view Reply::text() const { return {reply_->str, reply_->len}; }

std::optional<std::int64_t> Reply::integer() const {
  return reply_->type == REDIS_REPLY_INTEGER ? std::optional<std::int64_t>{reply_->integer} : std::nullopt;
}

std::size_t Reply::size() const { return reply_->elements; }

Reply Reply::operator[](std::size_t index) const { return Reply{*reply_->element[index]}; }

std::string_view Reply::field(std::string_view name) const {
  for (std::size_t i = 0; i + 1 < size(); i += 2) {
    if ((*this)[i].text() == name) return (*this)[i + 1].text();
  }
  return {};
}

ReplyReader::ReplyReader() : reader_(redisReaderCreate(), redisReaderFree), reply_(nullptr, freeReplyObject) {
  if (!reader_) throw std::bad_alloc();
}

void ReplyReader::feed(std::string_view bytes) { redisReaderFeed(reader_.get(), bytes.data(), bytes.size()); }

std::optional<Reply> ReplyReader::next() {
  void* reply = nullptr;
  redisReaderGetReply(reader_.get(), &reply);
  reply_.reset(reply);
  if (reply == nullptr) return std::nullopt;
  return Reply{*static_cast<const redisReply*>(reply)};
}

std::string_view ReplyReader::fault() const { return reader_->err == 0 ? "" : reader_->errstr; }

}  // namespace penstock::redis
