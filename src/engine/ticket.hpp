#pragma once

#include <atomic>
#include <memory>
#include <penstock/ticket.hpp>
#include <string>

#include "engine/stub.hpp"

namespace penstock::engine {

class Desk;

/// What the copies of a Ticket share.
class LiveTicket {
 public:
  explicit LiveTicket(Desk& its_desk) : desk(its_desk) {}
  LiveTicket(const LiveTicket&) = delete;
  LiveTicket& operator=(const LiveTicket&) = delete;
  ~LiveTicket();

  /// From now on, going unreported gives back what it holds.
  void arm();
  /// True the first time only.
  bool claim_report() { return !reported.exchange(true, std::memory_order_relaxed); }

  Desk& desk;
  Stub stub;
  std::shared_ptr<const std::string> fallback;
  bool looks = false;  ///< It only stands in for a ticket while the store answers.
  bool timed = false;  ///< Its breaker has a slow_call.
  std::atomic<bool> reported{false};
  std::atomic<bool> detached{false};

 private:
  std::weak_ptr<void> armed_while_;
};

}  // namespace penstock::engine
