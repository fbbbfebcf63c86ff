// The HTTP API: requests to the engine and its decisions back, without I/O.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/desk.hpp"
#include "server/http/guard.hpp"
#include "server/http/input.hpp"
#include "server/http/request.hpp"
#include "server/http/response.hpp"
#include "server/quota.hpp"

namespace penstock::server::http {

/// What the exchanges of one thread share.
struct Context {
  engine::Engine& engine;
  engine::Desk& desk;
  const store::Lane* lane;
  const Guard& guard;
  Quota& held;

  InputReader reader{};
  engine::Job job{};
  std::vector<engine::Job> batch{};
};

/// One request at a time: begin, wait until it is decided, wait out hold_for(), finish.
class Exchange {
 public:
  Exchange(Context& context, std::function<void()> on_decided)
      : context_(context), on_decided_(std::move(on_decided)) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  /// True if it is decided already. If not, on_decided is called later, and this must live until then.
  bool begin(const Request& request);
  [[nodiscard]] std::chrono::milliseconds hold_for() const;
  /// Answers with this in place of the decision.
  void abandon(Problem problem) { problem_ = std::move(problem); }
  void finish(std::string& out, Framing framing);

 private:
  enum class Answer : std::uint8_t { decision, batch, receipt, renewal, health };

  std::optional<Problem> route(const Request& request);
  std::optional<Problem> begin_one(store::Action action, std::string_view name, std::string_view query,
                                   const std::string& body);
  std::optional<Problem> begin_batch(const std::string& body);
  std::optional<Problem> begin_on_ticket(Answer answer, std::string_view ticket, std::string_view query,
                                         const std::string& body);
  void decide(std::span<engine::Job> jobs);
  void arrived();

  Context& context_;
  std::function<void()> on_decided_;

  Answer answer_ = Answer::decision;
  std::optional<Problem> problem_;
  std::string_view health_;
  std::vector<Decision> decisions_;
  Receipt receipt_;
  std::size_t undecided_ = 0;
  Quota::Share holding_;
};

}  // namespace penstock::server::http
