#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace penstock::server::http {

enum class Status : std::uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  request_timeout = 408,
  gone = 410,
  content_too_large = 413,
  too_many_requests = 429,
  headers_too_large = 431,
  unavailable = 503,
};

/// Why a request gets no decision.
struct Problem {
  Status status = Status::bad_request;
  std::string detail;
  /// A whole header line, of our own words.
  std::string_view header{};
};

/// For a bound that has been reached.
inline Problem overloaded(std::string_view detail) {
  return {Status::unavailable, std::string{detail}, "Retry-After: 1\r\n"};
}

}  // namespace penstock::server::http
