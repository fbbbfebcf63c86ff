// The queues' part of the HTTP API.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "server/http/context.hpp"
#include "server/http/request.hpp"
#include "server/http/response.hpp"

namespace penstock::server::http {

/// One submission or look at a time: begin, wait until it is decided, finish.
class JobCall {
 public:
  /// `on_decided` is called from the loop, unless beginning gave a problem. Until then this must live.
  JobCall(Context& context, std::function<void()> on_decided)
      : context_(context), on_decided_(std::move(on_decided)) {}

  /// `path` is what follows /v1/queues/.
  std::optional<Problem> begin(const Request& request, std::string_view path, std::string_view query);
  [[nodiscard]] bool decided() const { return decided_; }
  void finish(std::string& out, Framing framing);

 private:
  std::optional<Problem> submit(const rules::Queue& queue, const Request& request);
  std::chrono::milliseconds wait_for(const Request& request);
  /// A callback, for any thread, that brings the answer to ours.
  template <class Answer>
  std::function<void(Answer)> await();
  void write_submission(std::string& out, const Submission& submission, Framing framing) const;

  Context& context_;
  std::function<void()> on_decided_;
  bool decided_ = true;
  bool prefers_waiting_ = false;
  Semaphore::Permit holding_;
  std::string_view queue_;
  std::string id_;
  std::variant<std::optional<queue::Lookup>, Submission> answer_;
};

}  // namespace penstock::server::http
