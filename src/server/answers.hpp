#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "server/context.hpp"

namespace penstock::server {

/// Takes requests to the engine, and gathers what it says until all are decided. Every protocol asks here.
class Answers {
 public:
  /// `on_decided` is called from the loop, when the last answer that did not come at once has come. Until
  /// then this must live.
  Answers(Context& context, std::function<void()> on_decided)
      : context_(context), on_decided_(std::move(on_decided)) {}
  Answers(const Answers&) = delete;
  Answers& operator=(const Answers&) = delete;

  /// Gives its position among decisions(), where it is `unavailable` until it is decided.
  std::size_t check(engine::Job& job);
  /// Each gives its position among receipts(). A renewal's has only a status.
  std::size_t report(const engine::Stub& stub, const Report& report);
  std::size_t renew(const engine::Stub& stub);

  [[nodiscard]] bool decided() const { return undecided_ == 0; }
  [[nodiscard]] std::span<const Decision> decisions() const { return decisions_; }
  [[nodiscard]] std::span<const Receipt> receipts() const { return receipts_; }

  /// Once it is decided. A ticket that was not detached gives back what it holds.
  void clear();

 private:
  template <class Ask>
  std::size_t await_receipt(Ask ask);
  void arrived();

  Context& context_;
  std::function<void()> on_decided_;
  std::vector<Decision> decisions_;
  std::vector<Receipt> receipts_;
  std::size_t undecided_ = 0;
  Steady::time_point asked_at_;
};

}  // namespace penstock::server
