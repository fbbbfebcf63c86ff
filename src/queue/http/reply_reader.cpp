#include "queue/http/reply_reader.hpp"

#define BOOST_BEAST_USE_STD_STRING_VIEW
#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <boost/beast/http/basic_parser.hpp>
#include <limits>
#include <string>
#include <utility>

#include "rules/quantities.hpp"

namespace penstock::queue {
namespace {

namespace beast = boost::beast;
using beast::error_code;

constexpr std::size_t max_reply_header_bytes = 32768;

std::optional<absl::Time> read_http_date(std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", {text.data(), text.size()}, &time, nullptr))
    return std::nullopt;
  return time;
}

/// Seconds, or a date. That is on the endpoint's clock, so ours is used only if the reply has no `Date`.
std::optional<std::chrono::milliseconds> read_retry_after(std::string_view text, std::string_view date) {
  if (const std::optional<std::int64_t> seconds = rules::parse_cost(text))
    return std::chrono::seconds{*seconds};
  const std::optional<absl::Time> time = read_http_date(text);
  if (!time) return std::nullopt;
  return absl::ToChronoMilliseconds(*time - read_http_date(date).value_or(absl::Now()));
}

/// Some servers leave out the space before an empty reason. Clients accept that, but Beast does not.
void mend_status_line(std::string& bytes, std::size_t start) {
  constexpr std::size_t status_ends = std::string_view{"HTTP/1.1 200"}.size();
  const std::string_view line = std::string_view{bytes}.substr(start);
  if (line.size() > status_ends && line.starts_with("HTTP/") && line[status_ends] == '\r')
    bytes.insert(start + status_ends, 1, ' ');
}

class ReplyParser final : public beast::http::basic_parser<false> {
 public:
  ReplyParser() {
    eager(true);
    header_limit(max_reply_header_bytes);
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  /// Such as 100 Continue, after which the real one comes.
  [[nodiscard]] bool is_interim() const { return result.status / 100 == 1 && result.status != 101; }

  JobResult result{.status = 0};
  bool has_headers = false;

 protected:
  void on_response_impl(int status, std::string_view /*why*/, int /*version*/,
                        error_code& /*error*/) override {
    result.status = status;
  }
  void on_field_impl(beast::http::field known, std::string_view /*name*/, std::string_view value,
                     error_code& /*error*/) override {
    if (known == beast::http::field::content_type) result.content_type = value;
    if (known == beast::http::field::retry_after) retry_after_ = value;
    if (known == beast::http::field::date) date_ = value;
  }
  void on_header_impl(error_code& /*error*/) override {
    has_headers = true;
    if (!retry_after_.empty()) result.retry_after = read_retry_after(retry_after_, date_);
  }

  std::size_t on_body_impl(std::string_view part, error_code& error) override {
    const std::size_t room = max_result_bytes - result.body.size();
    result.body += part.substr(0, room);
    if (part.size() <= room) return part.size();
    result.truncated = true;
    error = beast::http::error::body_limit;
    return room;
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, std::string_view part, error_code& error) override {
    return on_body_impl(part, error);
  }

  void on_request_impl(beast::http::verb /*method*/, std::string_view /*name*/, std::string_view /*target*/,
                       int /*version*/, error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, std::string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

 private:
  std::string retry_after_;
  std::string date_;
};

}  // namespace

class ReplyReader::Impl {
 public:
  Progress feed(std::string_view bytes) {
    unread_ += bytes;
    std::size_t used = 0;
    error_code error;
    while (used < unread_.size() && !error && !parser_->is_done()) {
      if (!parser_->has_headers) mend_status_line(unread_, used);
      used += parser_->put(boost::asio::const_buffer{&unread_[used], unread_.size() - used}, error);
      if (parser_->is_done() && parser_->is_interim()) parser_.emplace();
    }
    unread_.erase(0, used);
    if (error == beast::http::error::need_more) {
      error = unread_.size() > max_reply_header_bytes ? beast::http::error::header_limit : error_code{};
    }
    if (error) fault_ = "its reply is not valid HTTP/1.1: " + error.message();
    if (!error && !parser_->is_done()) return Progress::need_more;
    const bool reusable = !error && unread_.empty() && parser_->keep_alive() && parser_->result.status >= 200;
    return reusable ? Progress::reusable : Progress::last;
  }

  void close() {
    error_code cut_short;
    if (parser_->has_headers && !parser_->is_done() && fault_.empty()) parser_->put_eof(cut_short);
  }

  Answer take(std::string_view trouble) {
    if (!parser_->has_headers || parser_->is_interim())
      return {.error = fault_.empty() ? std::string{trouble} : fault_};
    parser_->result.truncated |= !parser_->is_done();
    return {std::move(parser_->result)};
  }

 private:
  std::optional<ReplyParser> parser_{std::in_place};
  std::string unread_;
  std::string fault_;
};

ReplyReader::ReplyReader() : impl_(std::make_unique<Impl>()) {}
ReplyReader::~ReplyReader() = default;
ReplyReader::Progress ReplyReader::feed(std::string_view bytes) { return impl_->feed(bytes); }
void ReplyReader::close() { impl_->close(); }
Answer ReplyReader::take(std::string_view trouble) { return impl_->take(trouble); }

}  // namespace penstock::queue
