// Envoy's rate limit service: a request to the engine and its decisions back, without I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rules/envoy/domains.hpp"
#include "server/answers.hpp"
#include "server/envoy/messages.hpp"

namespace penstock::server::envoy {

/// Why a call gets no response. Envoy lets such a request through, unless it has `failure_mode_deny`.
struct Failure {
  enum class Kind : std::uint8_t { invalid, unknown_domain };

  Kind kind = Kind::invalid;
  std::string cause;
};

/// One request at a time: begin, wait until it is decided, finish.
class Call {
 public:
  Call(Context& context, std::function<void()> on_decided)
      : context_(context), on_decided_(std::move(on_decided)), answers_(context, [this] { on_answers(); }) {}

  /// A failure has charged nothing. Unless it is decided(), on_decided is called later, and this must live
  /// until then.
  [[nodiscard]] std::optional<Failure> begin(Request& request);
  [[nodiscard]] bool decided() const { return answers_.decided(); }

  /// Completes response(). Envoy lets a request through on an error, so overload and `on_store_error: deny`
  /// are over the limit. With `silent`, what is still undecided is not, and it returns false if that leaves
  /// no verdict.
  bool finish(bool silent = false);
  [[nodiscard]] const Response& response() const { return response_; }
  /// Once it is decided: lets go of what a large request took.
  void reset();

 private:
  /// What one descriptor comes to.
  struct Part {
    enum class Kind : std::uint8_t { settled, window, policy };

    Kind kind = Kind::settled;
    bool refund = false;
    /// The descriptor has its own hits_addend, which counts even if it does not fit.
    bool always_counts = false;
    /// What finish last said of it, which may have been before the store did.
    bool told_over_limit = false;
    bool shadow_mode = false;
    bool quota_mode = false;
    std::int64_t cost = 1;
    const rules::envoy::RateLimit* rule = nullptr;  ///< Only during begin.
    std::size_t check = 0;
    /// The charge that followed a refusal.
    std::optional<std::size_t> charge{};
  };

  std::optional<Failure> match(Request& request);
  void match_tree(Request& request, const rules::envoy::Descriptor& root);
  std::optional<Failure> match_policy(Request& request, const rules::Policy& policy);
  void count_in_window(Request& request, std::size_t index);
  [[nodiscard]] std::size_t reply_bytes(const Request& request) const;
  void on_answers();
  void correct_counts(Request& request);

  Context& context_;
  std::function<void()> on_decided_;
  Answers answers_;
  std::vector<Part> parts_;
  Response response_;
  Semaphore::Permit reply_memory_;
  bool has_room_ = true;
  /// Holds the request while correct_counts has yet to run.
  SavedRequest saved_;
  bool awaits_correction_ = false;
};

}  // namespace penstock::server::envoy
