#include "server/grpc/unary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "rules/quantities.hpp"
#include "server/envoy/protobuf.hpp"
#include "server/token.hpp"

namespace penstock::server::grpc {
namespace {

using std::chrono::microseconds;

/// A flag for compression, and the length.
constexpr std::size_t prefix_bytes = 5;
/// A call keeps this much memory for the next.
constexpr std::size_t kept_bytes = 512;
constexpr std::string_view rate_limit_service = "envoy.service.ratelimit.v3.RateLimitService";

std::optional<microseconds> parse_timeout(std::string_view text) {
  if (text.empty() || text.size() > 9) return std::nullopt;
  const std::optional<std::int64_t> count = rules::parse_cost(text.substr(0, text.size() - 1));
  constexpr std::string_view letters = "umSMH";
  constexpr std::int64_t lengths[] = {1, 1000, 1'000'000, 60'000'000, 3'600'000'000};
  if (count && text.back() == 'n') return microseconds{*count / 1000};
  if (!count || letters.find(text.back()) == std::string_view::npos) return std::nullopt;
  return microseconds{*count * lengths[letters.find(text.back())]};
}

bool is_grpc_type(std::string_view type) {
  type = type.substr(0, type.find(';'));
  return type == "application/grpc" || type == "application/grpc+proto";
}

void forget(std::string& text) {
  if (text.capacity() > kept_bytes) std::string{}.swap(text);
  text.clear();
}

}  // namespace

void Unary::reset() {
  head_ = {};
  call_.reset();
  drop_message();
  replied_ = false;
  reply_.http_status = "200";
  reply_.code = Code::ok;
  forget(reply_.text);
}

void Unary::add_header(std::string_view name, std::string_view value) {
  head_.bytes += name.size() + value.size();
  if (name == ":method") {
    head_.is_post = value == "POST";
  } else if (name == ":path") {
    if (value == "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit") {
      head_.method = Method::should_rate_limit;
    }
    if (value == "/grpc.health.v1.Health/Check") head_.method = Method::health_check;
  } else if (name == "content-type") {
    head_.is_grpc = is_grpc_type(value);
  } else if (name == "grpc-timeout") {
    head_.timeout = parse_timeout(value);
  } else if (name == "authorization") {
    head_.has_token = bears_token(value, context_.settings.token);
  }
}

void Unary::end_headers() {
  if (!head_.is_post || !head_.is_grpc) {
    reply_.http_status = head_.is_post ? "415" : "405";
    fail(Code::internal, "this port takes gRPC: a POST of application/grpc");
  } else if (head_.bytes > max_header_bytes) {
    fail(Code::resource_exhausted, "the headers exceed 32 KiB");
  } else if (head_.method == Method::unknown) {
    fail(Code::unimplemented,
         fmt::format("the methods are {}/ShouldRateLimit and grpc.health.v1.Health/Check",
                     rate_limit_service));
  } else if (head_.method != Method::health_check && !context_.settings.token.empty() && !head_.has_token) {
    fail(Code::unauthenticated, "send the token as the metadata authorization: Bearer TOKEN");
  }
}

void Unary::add_data(std::string_view bytes) {
  while (!replied_ && !bytes.empty()) {
    const std::size_t wanted = prefix_bytes + message_size_ - message_.size();
    if (wanted == 0) {
      fail(Code::internal, "the call has more than one message");
      return;
    }
    message_ += bytes.substr(0, wanted);
    bytes.remove_prefix(std::min(wanted, bytes.size()));
    if (message_.size() == prefix_bytes) read_prefix();
  }
}

void Unary::read_prefix() {
  message_size_ = boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&message_[1]));
  if (message_.front() != 0) {
    fail(Code::unimplemented, "the message is compressed; send it without compression");
  } else if (message_size_ > (head_.method == Method::health_check ? kept_bytes : max_message_bytes)) {
    fail(Code::resource_exhausted, "the message is too large: the bound is 1 MiB, or 512 bytes for health");
  } else {
    room_ = allowance_.own.try_acquire(message_size_);
    if (!room_) borrowed_ = allowance_.credit.try_acquire(message_size_);
    if (borrowed_) room_ = context_.body_memory.try_acquire(message_size_);
    if (!room_) fail(Code::resource_exhausted, "too many large messages are arriving at once");
  }
}

void Unary::end_request() {
  if (replied_) return;
  if (message_.size() < prefix_bytes + message_size_) {
    fail(Code::internal, "the call ended before its message did");
    return;
  }
  const std::string_view message = std::string_view{message_}.substr(prefix_bytes);
  if (head_.method == Method::health_check) {
    check_health(message);
  } else {
    should_rate_limit(message);
  }
  drop_message();
}

void Unary::should_rate_limit(std::string_view message) {
  thread_local envoy::Request request;
  if (const auto fault = envoy::read_protobuf(message, request)) {
    fail(Code::invalid_argument, *fault);
  } else if (const auto failure = call_.begin(request)) {
    fail(failure->kind == envoy::Failure::Kind::invalid ? Code::invalid_argument : Code::not_found,
         failure->cause);
  } else if (call_.decided()) {
    conclude();
  }
}

void Unary::check_health(std::string_view message) {
  std::string service;
  try {
    protozero::pbf_reader request{message.data(), message.size()};
    while (request.next(1, protozero::pbf_wire_type::length_delimited)) service = request.get_string();
  } catch (const protozero::exception&) {
    fail(Code::invalid_argument, "the message is not a HealthCheckRequest");
    return;
  }
  if (service.empty() || service == "ratelimit" || service == rate_limit_service) {
    constexpr int serving = 1;
    succeed([](std::string& out) { protozero::pbf_writer{out}.add_enum(1, serving); });
  } else {
    fail(Code::not_found, "the service is named ratelimit");
  }
}

void Unary::conclude() { give_verdict(false); }

void Unary::cut_short(bool overloaded) {
  if (owed()) {
    give_verdict(!overloaded);
  } else {
    fail(Code::deadline_exceeded, "the request did not arrive in time");
  }
}

void Unary::give_verdict(bool silent) {
  if (replied_) return;
  if (!call_.finish(silent)) {
    fail(Code::deadline_exceeded, "Redis is not answering");
  } else {
    succeed([this](std::string& out) { envoy::append_protobuf(out, call_.response()); });
  }
}

template <class Write>
void Unary::succeed(Write write) {
  replied_ = true;
  reply_.text.assign(prefix_bytes, '\0');
  write(reply_.text);
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(&reply_.text[1]),
                               static_cast<std::uint32_t>(reply_.text.size() - prefix_bytes));
}

void Unary::fail(Code code, std::string_view cause) {
  if (std::exchange(replied_, true)) return;
  reply_.code = code;
  for (const unsigned char letter : cause) {
    if (letter >= ' ' && letter <= '~' && letter != '%') {
      reply_.text += static_cast<char>(letter);
    } else {
      reply_.text += fmt::format("%{:02X}", letter);
    }
  }
  drop_message();
}

void Unary::drop_message() {
  forget(message_);
  message_size_ = 0;
  room_.reset();
  borrowed_.reset();
}

}  // namespace penstock::server::grpc
