// The HTTP API: requests to the engine and its decisions back, without I/O.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "server/answers.hpp"
#include "server/envoy/call.hpp"
#include "server/http/context.hpp"
#include "server/http/jobs.hpp"
#include "server/http/request.hpp"
#include "server/http/response.hpp"

namespace penstock::server::http {

/// One request at a time: begin, wait until it is decided, wait out hold_for(), finish.
class Exchange {
 public:
  Exchange(Context& context, Peer peer, const std::function<void()>& on_decided)
      : context_(context),
        peer_(std::move(peer)),
        answers_(context, on_decided),
        envoy_call_(context, on_decided),
        job_call_(context, on_decided) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  /// True if it is decided already. If not, on_decided is called later, and this must live until then.
  bool begin(const Request& request);
  [[nodiscard]] std::chrono::milliseconds hold_for() const;
  /// Answers with this in place of the decision.
  void abandon(Problem problem) { problem_ = std::move(problem); }
  void finish(std::string& out, Framing framing);
  /// Once the last reply has left the output.
  void release_reply_memory() { reply_memory_.reset(); }

 private:
  enum class Answer : std::uint8_t {
    decision,
    gate,
    batch,
    receipt,
    renewal,
    job,
    envoy,
    health,
    readiness,
    envoy_health,
    openapi
  };

  std::optional<Problem> route(const Request& request);
  std::optional<Problem> route_guarded(const Request& request, std::string_view path, std::string_view query);
  std::optional<Problem> begin_document(Answer answer, const Request& request);
  std::optional<Problem> begin_one(store::Action action, std::string_view name, std::string_view query,
                                   const std::string& body);
  std::optional<Problem> begin_at_gate(const Request& request, std::string_view name_and_path);
  std::optional<Problem> begin_decision(Answer answer, const rules::Policy& policy, engine::Request request,
                                        bool hold);
  std::optional<Problem> begin_batch(const std::string& body);
  std::optional<Problem> begin_on_ticket(Answer answer, std::string_view ticket, std::string_view query,
                                         const std::string& body);
  std::optional<Problem> begin_signal(const Request& request, std::string_view name, std::string_view query);
  std::optional<Problem> begin_envoy(const std::string& body);
  void write_answer(std::string& out, Framing framing);
  void write_readiness(std::string& out, Framing framing) const;
  void write_envoy(std::string& out, Framing framing);

  Context& context_;
  Peer peer_;
  Answers answers_;
  envoy::Call envoy_call_;
  JobCall job_call_;

  Answer answer_ = Answer::decision;
  Status deny_status_ = Status::too_many_requests;
  std::optional<Problem> problem_;
  Semaphore::Permit holding_;
  bool could_not_wait_ = false;
  Semaphore::Permit reply_memory_;
};

}  // namespace penstock::server::http
