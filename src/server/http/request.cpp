#include "server/http/request.hpp"

#define BOOST_BEAST_USE_STD_STRING_VIEW
#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace penstock::server::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::http::field;
using beast::http::verb;

constexpr std::size_t first_buffer_bytes = 2048;
/// A body this small is not worth counting against the shared bound, and its memory is kept for the next.
constexpr std::size_t small_body_bytes = 16384;

Method method_of(verb method) {
  if (method == verb::get) return Method::get;
  if (method == verb::post) return Method::post;
  return method == verb::head ? Method::head : Method::other;
}

Problem problem_of(const error_code& error) {
  if (error == beast::http::error::header_limit)
    return {Status::headers_too_large, "the URL and headers exceed 32 KiB"};
  if (error == beast::http::error::body_limit) return {Status::content_too_large, "the body exceeds 1 MiB"};
  if (error == beast::http::error::bad_alloc) return overloaded("too many large bodies are arriving at once");
  return {Status::bad_request, "this is not valid HTTP/1.1: " + error.message()};
}

/// Keeps what we use of one request.
class Parser final : public beast::http::basic_parser<true> {
 public:
  Parser(Request& request, Semaphore& body_memory) : request_(request), body_memory_(body_memory) {
    eager(true);
    header_limit(max_header_bytes);
    body_limit(max_body_bytes);
    request.method = Method::other;
    for (std::string* text :
         {&request.host, &request.origin, &request.fetch_site, &request.authorization, &request.content_type,
          &request.idempotency_key, &request.prefer, &request.headers}) {
      text->clear();
    }
    if (request.body.capacity() > small_body_bytes) std::string{}.swap(request.body);
    request.body.clear();
  }

  bool expects_continue = false;

 protected:
  void on_request_impl(verb method, std::string_view name, std::string_view target, int version,
                       error_code& /*error*/) override {
    request_.method = method_of(method);
    request_.target = target;
    request_.http_1_0 = version == 10;
    for_gate_ = target.starts_with(gate_path);
    if (for_gate_) request_.method_name = name;
  }

  void on_field_impl(field known, std::string_view name, std::string_view value,
                     error_code& /*error*/) override {
    const auto add_to = [&](std::string& header) {
      (header.empty() ? header : header.append(", ")).append(value);
    };
    if (for_gate_) request_.headers.append(name).append(":").append(value) += '\n';
    if (known == field::host) add_to(request_.host);
    if (known == field::origin) add_to(request_.origin);
    if (known == field::authorization) add_to(request_.authorization);
    if (known == field::content_type) add_to(request_.content_type);
    if (known == field::prefer) add_to(request_.prefer);
    if (known == field::transfer_encoding) encoded_ = true;
    if (known == field::expect) expects_continue = beast::iequals(value, "100-continue");
    if (beast::iequals(name, "sec-fetch-site")) add_to(request_.fetch_site);
    if (beast::iequals(name, "idempotency-key")) add_to(request_.idempotency_key);
  }

  void on_header_impl(error_code& error) override {
    // Beast would take such a request to have no body, and its body for the next request.
    if (encoded_ && !chunked()) error = beast::http::error::bad_transfer_encoding;
  }

  std::size_t on_body_impl(std::string_view part, error_code& error) override {
    if (request_.body.size() + part.size() > small_body_bytes && !permit_) {
      const std::size_t size = content_length().value_or(max_body_bytes);
      permit_ = body_memory_.try_acquire(size);
      if (!permit_) {
        error = beast::http::error::bad_alloc;
        return 0;
      }
      request_.body.reserve(size);
    }
    request_.body += part;
    return part.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, std::string_view part, error_code& error) override {
    return on_body_impl(part, error);
  }

  void on_response_impl(int /*status*/, std::string_view /*why*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, std::string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

 private:
  Request& request_;
  Semaphore& body_memory_;
  Semaphore::Permit permit_;
  bool encoded_ = false;
  bool for_gate_ = false;
};

}  // namespace

class RequestReader::Impl {
 public:
  explicit Impl(Semaphore& body_memory)
      : body_memory_(body_memory), parser_(std::in_place, request, body_memory) {}

  std::span<char> space() {
    const bool filled = end_ == buffer_.size();
    std::shift_left(buffer_.data(), buffer_.data() + end_, static_cast<std::ptrdiff_t>(begin_));
    end_ -= std::exchange(begin_, 0);
    if (filled) buffer_.resize(std::min(buffer_.size() * 4, max_header_bytes));
    return std::span{buffer_}.subspan(end_);
  }

  void received(std::size_t size) { end_ += size; }

  Event next() {
    if (parser_->is_done()) parser_.emplace(request, body_memory_);
    // Some clients send a spare line end after a body.
    while (!parser_->got_some() && begin_ < end_ && (buffer_[begin_] == '\r' || buffer_[begin_] == '\n'))
      ++begin_;

    error_code error;
    while (begin_ < end_ && !error && !parser_->is_done()) {
      begin_ += parser_->put(boost::asio::const_buffer{&buffer_[begin_], end_ - begin_}, error);
    }
    if (parser_->is_done() && !error) {
      request.keep_alive = parser_->keep_alive();
      return Event::request;
    }
    if (error == beast::http::error::need_more && end_ - begin_ == max_header_bytes) {
      error = beast::http::error::header_limit;
    }
    if (error && error != beast::http::error::need_more) {
      fault = problem_of(error);
      return Event::fault;
    }
    const bool wants_leave = parser_->is_header_done() && std::exchange(parser_->expects_continue, false);
    return wants_leave && !request.http_1_0 ? Event::expects_continue : Event::need_more;
  }

  [[nodiscard]] bool started() const { return parser_->got_some(); }

  Request request;
  Problem fault;

 private:
  Semaphore& body_memory_;
  std::optional<Parser> parser_;
  std::vector<char> buffer_ = std::vector<char>(first_buffer_bytes);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

RequestReader::RequestReader(Semaphore& body_memory) : impl_(std::make_unique<Impl>(body_memory)) {}
RequestReader::~RequestReader() = default;
std::span<char> RequestReader::space() { return impl_->space(); }
void RequestReader::received(std::size_t size) { impl_->received(size); }
RequestReader::Event RequestReader::next() { return impl_->next(); }
const Request& RequestReader::request() const { return impl_->request; }
const Problem& RequestReader::fault() const { return impl_->fault; }
bool RequestReader::started() const { return impl_->started(); }

}  // namespace penstock::server::http
