// A ticket's blocking calls. The rest need no dispatcher, and are the engine's.
#include "engine/ticket.hpp"

#include "api/dispatcher.hpp"
#include "engine/desk.hpp"

namespace penstock {

Receipt Ticket::report(const Report& report) const {
  if (!live_) return {};
  if (!live_->claim_report()) return {.status = TicketStatus::repeated};
  engine::Desk& desk = live_->desk;
  if (!live_->stub.travelled && desk.count_plain_success(live_->stub, report)) return {};

  Receipt receipt;
  api::Wait wait;
  desk.report(live_->stub, report, [&](const Receipt& answer) {
    receipt = answer;
    wait.arrive();
  });
  wait.block();
  return receipt;
}

TicketStatus Ticket::renew() const {
  if (!live_) return TicketStatus::ok;
  if (live_->reported) return TicketStatus::repeated;
  TicketStatus status{};
  api::Wait wait;
  live_->desk.renew(live_->stub, [&](TicketStatus answer) {
    status = answer;
    wait.arrive();
  });
  wait.block();
  return status;
}

}  // namespace penstock
