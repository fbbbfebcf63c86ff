// A ticket's blocking calls. The rest need no dispatcher, and are the engine's.
#include "engine/ticket.hpp"

#include "api/slot_renewer.hpp"
#include "api/wait.hpp"
#include "engine/desk.hpp"

namespace penstock {

Receipt Ticket::report(const Report& report) const {
  if (!live_) return {};
  if (!live_->claim_report()) return {.status = TicketStatus::repeated};
  engine::Desk& desk = live_->desk;
  if (!live_->stub.travelled && desk.count_plain_success(live_->stub, report)) return {};

  Receipt receipt{.status = TicketStatus::unavailable};
  api::Wait wait;
  desk.report(live_->stub, report, [&](const Receipt& answer) { receipt = answer; });
  wait.block();
  return receipt;
}

TicketStatus Ticket::renew() const {
  if (!live_) return TicketStatus::ok;
  if (live_->reported) return TicketStatus::repeated;
  engine::Stub stub = live_->stub;
  if (api::SlotRenewer::on_its_thread()) {
    stub.holds.clear();
    for (const engine::Hold& hold : live_->stub.holds) {
      if (!hold.probe) stub.holds.push_back(hold);
    }
  }
  TicketStatus status = TicketStatus::unavailable;
  api::Wait wait;
  live_->desk.renew(stub, [&](TicketStatus answer) { status = answer; });
  wait.block();
  return status;
}

}  // namespace penstock
