#include "engine/ticket.hpp"

#include <exception>

#include "engine/desk.hpp"

namespace penstock {

engine::LiveTicket::~LiveTicket() {
  if (armed_while_.expired() || reported || detached) return;
  try {
    desk.settle(stub, store::Action::release, store::Action::release, [](const auto&) {});
  } catch (const std::exception& error) {
    desk.engine_.log()(LogLevel::error, error.what());
  }
}

void engine::LiveTicket::arm() {
  if (!stub.holds.empty()) armed_while_ = desk.lifetime_;
}

void Ticket::report_async(const Report& report, const ReceiptCallback& done) const {
  static const ReceiptCallback unheard = [](const Receipt&) {};
  const ReceiptCallback& listener = done ? done : unheard;
  if (!live_) {
    listener({});
  } else if (!live_->claim_report()) {
    listener({.status = TicketStatus::repeated});
  } else {
    live_->desk.report(live_->stub, report, listener);
  }
}

std::string Ticket::detach() const {
  if (!live_) return {};
  live_->detached = true;
  live_->stub.travelled.set();
  return live_->stub.text();
}

}  // namespace penstock
