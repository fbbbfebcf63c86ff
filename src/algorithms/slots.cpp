#include "algorithms/slots.hpp"

namespace penstock::algorithms {

void Holders::drop_lapsed(Instant now) {
  while (!by_lapse_.empty() && by_lapse_.begin()->first <= now) {
    const Counts result = by_ticket_.extract(by_lapse_.begin()->second).mapped().result;
    ended_ += {-result.calls, -result.failures};
    by_lapse_.erase(by_lapse_.begin());
  }
}

void Holders::add(TicketId ticket, Instant lapses) {
  if (by_ticket_.try_emplace(ticket, Holder{lapses}).second) by_lapse_.emplace(lapses, ticket);
}

bool Holders::release(TicketId ticket) {
  const Holder* holder = running(ticket);
  if (holder == nullptr) return false;
  by_lapse_.erase({holder->lapses, ticket});
  by_ticket_.erase(ticket);
  return true;
}

bool Holders::renew(TicketId ticket, Instant lapses) {
  Holder* holder = running(ticket);
  if (holder != nullptr && lapses > holder->lapses) move(ticket, *holder, lapses);
  return holder != nullptr;
}

bool Holders::end_probe(TicketId ticket, bool failed, Instant now) {
  Holder* holder = running(ticket);
  if (holder == nullptr) return false;
  holder->result = {1, failed ? 1 : 0};
  ended_ += holder->result;
  move(ticket, *holder, now + ended_probe_lease);
  return true;
}

std::optional<TicketId> Holders::first_to_lapse(Instant now) const {
  const auto first = by_lapse_.lower_bound({now + Micros{1}, 0});
  return first == by_lapse_.end() ? std::nullopt : std::optional{first->second};
}

Instant Holders::last_lapse() const { return by_lapse_.empty() ? Instant::min() : by_lapse_.rbegin()->first; }

Holders::Holder* Holders::running(TicketId ticket) {
  const auto found = by_ticket_.find(ticket);
  return found == by_ticket_.end() || found->second.result.calls > 0 ? nullptr : &found->second;
}

void Holders::move(TicketId ticket, Holder& holder, Instant lapses) {
  by_lapse_.erase({holder.lapses, ticket});
  by_lapse_.emplace(lapses, ticket);
  holder.lapses = lapses;
}

}  // namespace penstock::algorithms
