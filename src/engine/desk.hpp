#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <penstock/decision.hpp>
#include <span>

#include "engine/engine.hpp"
#include "engine/metering/meter.hpp"
#include "engine/planner.hpp"
#include "engine/stub.hpp"

namespace penstock::engine {

/// Where a front end brings its requests: the engine, and that front end's way to the store. It is as
/// thread-safe as its courier, and callbacks that come later come from the courier's thread.
class Desk {
 public:
  using StatusCallback = std::function<void(TicketStatus)>;

  /// The memory store needs no courier.
  Desk(Engine& engine, store::Courier* courier) : engine_(engine), courier_(courier) {}
  Desk(const Desk&) = delete;
  Desk& operator=(const Desk&) = delete;

  /// From now on, what comes through `check` is counted. The desk is then for the meter's thread alone.
  void count_with(Meter& meter) { meter_ = &meter; }
  /// Null if it does not count.
  [[nodiscard]] Meter* meter() const { return meter_; }

  /// Either answers now and leaves `done` alone, or takes `done` and calls it once, later. It is for refunds
  /// and charges too.
  [[nodiscard]] std::optional<Decision> check(Job& job, DecisionCallback& done) {
    if (meter_ != nullptr) return check_and_count(job, done);
    std::optional<Decision> decision = check_at_once(job);
    if (!decision) decision = check_later(job, done);
    return decision;
  }
  /// The halves of check, for a caller that would rather not make a callback that it does not need.
  std::optional<Decision> check_at_once(Job& job) {
    // With one variable to return, the decision is built in the caller's place.
    std::optional<Decision> decision = decide(job);
    if (!job.shadows.empty() && decision && decision->allowed) follow_with(job.shadows);
    return decision;
  }
  [[nodiscard]] std::optional<Decision> check_later(Job& job, DecisionCallback& done);

  /// Each calls `done` once, perhaps before returning.
  void report(const Stub& stub, const Report& report, const ReceiptCallback& done);
  void renew(const Stub& stub, StatusCallback done);

  /// The whole of a report that is a success with no age, hold or retry to deal with, as nearly all are.
  /// False, having done nothing, for any other. It does not look for repeats.
  bool count_plain_success(const Stub& stub, const Report& report);
  /// Calls `done` with `granted` if the policy's retry budget has room, and with no retry if not.
  void grant_retry(const rules::Policy& policy, Receipt granted, Instant now, const ReceiptCallback& done);

 private:
  friend class LiveTicket;
  struct Settlement;
  using SettlementCallback = std::function<void(const Settlement&)>;

  static Decision refuse_banned(const Job& job);
  std::optional<Decision> check_and_count(Job& job, DecisionCallback& done);
  std::optional<Decision> decide(Job& job) {
    if (job.banned_by != nullptr) return refuse_banned(job);
    return job.reports ? admit(job) : engine_.decide_at_once(job.plan);
  }
  std::optional<Decision> admit(Job& job);
  std::optional<Decision> decide_with_ticket(Job& job, const std::optional<Circuit::Admission>& admission,
                                             bool unwatched);
  std::optional<Circuit::Admission> ask_breaker(const Job& job, bool& forced);
  std::optional<Decision> check_later_with_shadows(Job& job, DecisionCallback& done);
  void follow_with(std::span<const Shadow> shadows);
  void hear_shadow(const Meter::Slip::Line& line, std::string_view values, bool allowed);
  void issue(std::shared_ptr<LiveTicket> ticket, Decision& decision);
  void settle(const Stub& stub, store::Action on_slots, store::Action on_probe, SettlementCallback done);
  void conclude_once(const Stub& stub, const Report& report, bool failed, const Settlement& settlement,
                     Instant now, const ReceiptCallback& done);
  void conclude(const Stub& stub, const Report& report, bool failed, const Settlement& settlement,
                Instant now, const ReceiptCallback& done);
  void submit(const store::Plan& plan, DecisionCallback done);

  Engine& engine_;
  store::Courier* courier_;
  Meter* meter_ = nullptr;
  std::atomic<std::size_t> shadows_in_flight_{0};
  /// Lets a ticket that outlives its engine go quietly.
  std::shared_ptr<void> lifetime_ = std::make_shared<char>();
};

}  // namespace penstock::engine
