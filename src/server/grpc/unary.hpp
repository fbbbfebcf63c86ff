// One gRPC call: its headers and message in, its status and message out. It knows nothing of HTTP/2's frames.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "server/envoy/call.hpp"

namespace penstock::server::grpc {

constexpr std::size_t max_header_bytes = 32768;
constexpr std::size_t max_message_bytes = std::size_t{1} << 20U;

enum class Code : std::uint8_t {
  ok = 0,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  resource_exhausted = 8,
  unimplemented = 12,
  internal = 13,
  unauthenticated = 16,
};

struct Reply {
  std::string_view http_status = "200";
  Code code = Code::ok;
  /// With `ok`, the message after its prefix. Otherwise the cause, as grpc-message carries it.
  std::string text{};
};

/// One connection's room for messages that are still arriving.
struct Allowance {
  explicit Allowance(engine::Engine& engine)
      : credit(std::size_t{4} << 20U,
               noting(engine, store::Incident::buffers_full,
                      "a gRPC call was refused, as too many large ones are arriving on its connection")) {}

  Semaphore own{std::size_t{64} << 10U};
  /// How much it may take of the bound that all connections share.
  Semaphore credit;
};

/// Takes a request piece by piece. Once it has a reply() it ignores the rest.
class Unary {
 public:
  Unary(Context& context, Allowance& allowance, std::function<void()> on_decided)
      : context_(context), allowance_(allowance), call_(context, std::move(on_decided)) {}

  /// For another request. It must not be owed.
  void reset();

  void add_header(std::string_view name, std::string_view value);
  void end_headers();
  void add_data(std::string_view bytes);
  void end_request();

  /// What grpc-timeout said.
  [[nodiscard]] std::optional<std::chrono::microseconds> timeout() const { return head_.timeout; }
  /// Whether on_decided is yet to be called.
  [[nodiscard]] bool owed() const { return !call_.decided(); }
  /// Replies with what has been decided.
  void conclude();
  /// Replies now, as time is running out.
  void cut_short(bool overloaded);

  /// Null until there is one.
  [[nodiscard]] const Reply* reply() const { return replied_ ? &reply_ : nullptr; }

 private:
  enum class Method : std::uint8_t { unknown, should_rate_limit, health_check };

  struct Head {
    std::size_t bytes = 0;
    Method method = Method::unknown;
    bool is_post = false;
    bool is_grpc = false;
    bool has_token = false;
    std::optional<std::chrono::microseconds> timeout{};
  };

  void read_prefix();
  void should_rate_limit(std::string_view message);
  void check_health(std::string_view message);
  void give_verdict(bool silent);
  template <class Write>
  void succeed(Write write);
  void fail(Code code, std::string_view cause);
  void drop_message();

  Context& context_;
  Allowance& allowance_;
  envoy::Call call_;

  Head head_;
  std::string message_;
  std::size_t message_size_ = 0;
  Semaphore::Permit room_;
  Semaphore::Permit borrowed_;
  bool replied_ = false;
  Reply reply_;
};

}  // namespace penstock::server::grpc
