#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace penstock {

namespace engine {
class LiveTicket;
}

enum class Outcome : std::uint8_t {
  success,
  failure,
  ignore,     ///< Says nothing of the dependency, as when the call was never made.
  throttled,  ///< The dependency asked for a pause.
};

/// How a call went. An Outcome alone converts to one.
struct Report {
  Report(Outcome how = Outcome::success) : outcome(how) {}
  static Report throttled(std::chrono::milliseconds pause) {
    Report report{Outcome::throttled};
    report.retry_after = pause;
    return report;
  }

  Outcome outcome;
  /// By default, the ticket's age.
  std::optional<std::chrono::microseconds> latency{};
  /// With `throttled`: how long the breaker opens. By default, its `open_for`.
  std::optional<std::chrono::milliseconds> retry_after{};
};

enum class TicketStatus : std::uint8_t {
  ok,
  repeated,     ///< It had been reported already. Nothing was freed or counted.
  lapsed,       ///< Its slot or probe had been taken back.
  unavailable,  ///< Redis did not answer.
};

constexpr std::string_view to_string(TicketStatus status) {
  constexpr std::string_view words[] = {"ok", "repeated", "lapsed", "unavailable"};
  return words[static_cast<std::size_t>(status)];
}

/// The answer to a report.
struct Receipt {
  TicketStatus status = TicketStatus::ok;
  /// Whether to check again, as the next attempt, after `retry_after`.
  bool retry = false;
  std::chrono::milliseconds retry_after{0};

  friend bool operator==(const Receipt&, const Receipt&) = default;
};

using ReceiptCallback = std::function<void(const Receipt&)>;

/// An admitted call that has yet to say how it went. Copies share it, and when the last goes unreported, its
/// slots and probe are given back. Safe on any thread while its Engine lives. An empty one does nothing.
class Ticket {
 public:
  Ticket() = default;
  explicit Ticket(std::shared_ptr<engine::LiveTicket> live) : live_(std::move(live)) {}

  explicit operator bool() const { return live_ != nullptr; }

  /// Blocks only if Redis must free a slot, end a probe or grant a retry. Only the first report counts.
  Receipt report(const Report& report) const;
  /// The same without blocking. `done` may be empty, and is called as check_async's is.
  void report_async(const Report& report, const ReceiptCallback& done = {}) const;
  /// Keeps its slots and probe for another `ticket_ttl`. Blocks.
  [[nodiscard]] TicketStatus renew() const;

  /// URL-safe text that any node takes, over HTTP or through Engine::ticket. From here on the ticket is not
  /// given back when it goes.
  [[nodiscard]] std::string detach() const;

  friend bool operator==(const Ticket&, const Ticket&) = default;

 private:
  std::shared_ptr<engine::LiveTicket> live_;
};

}  // namespace penstock
