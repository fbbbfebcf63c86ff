// Bytes to requests, without I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "server/http/problem.hpp"
#include "server/semaphore.hpp"
#include "text/ascii.hpp"
#include "text/scan.hpp"

namespace penstock::server::http {

constexpr std::size_t max_header_bytes = 32768;
constexpr std::size_t max_body_bytes = std::size_t{1} << 20U;
constexpr std::string_view gate_path = "/v1/gate/";

enum class Method : std::uint8_t { get, head, post, other };

/// A header that is absent is empty, and one that is repeated has its values joined with commas.
struct Request {
  Method method = Method::other;
  std::string target;
  std::string host;
  std::string origin;
  std::string fetch_site;
  std::string authorization;
  std::string content_type;
  std::string idempotency_key;
  std::string prefer;
  std::string body;
  bool keep_alive = false;
  bool http_1_0 = false;

  // These are kept only for the gate.
  std::string method_name;
  std::string headers;  ///< Each as `name:value` and a line feed.

  /// Calls `use` with each value of a header, in order.
  template <class Use>
  void for_each_value(std::string_view name, Use use) const {
    for (std::string_view rest = headers; !rest.empty();) {
      std::string_view value = take_until(rest, '\n');
      if (same_words(take_until(value, ':'), name)) use(value);
    }
  }
};

/// One connection's requests, in turn.
class RequestReader {
 public:
  enum class Event : std::uint8_t {
    need_more,
    expects_continue,  ///< The client waits for `100 Continue` before it sends the body.
    request,
    fault,  ///< Nothing more can be read from this connection.
  };

  explicit RequestReader(Semaphore& body_memory);
  RequestReader(const RequestReader&) = delete;
  RequestReader& operator=(const RequestReader&) = delete;
  ~RequestReader();

  /// Where to put more bytes, after `need_more`; then say how many with `received`.
  std::span<char> space();
  void received(std::size_t size);
  Event next();

  /// Valid from the event until next() is called again.
  [[nodiscard]] const Request& request() const;
  [[nodiscard]] const Problem& fault() const;
  /// Whether part of a request has arrived.
  [[nodiscard]] bool started() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace penstock::server::http
