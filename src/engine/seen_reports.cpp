#include "engine/seen_reports.hpp"

#include <string>
#include <utility>

#include "engine/chance.hpp"

namespace penstock::engine {
namespace {

/// The space keeps its name apart from any limit's.
LimitRule rule_of_report_claims() {
  LimitRule rule{.name = "ticket reports"};
  rule.concurrency = 1;
  rule.ticket_ttl = SeenReports::memory;
  rule.on_store_error = OnStoreError::allow;
  return rule;
}

}  // namespace

bool SeenReports::first(store::TicketId ticket, Instant now) {
  Shard& shard = shards_[ticket % shards_.size()];
  const std::scoped_lock lock{shard.mutex};
  if (shard.older.contains(ticket) || shard.newer.contains(ticket)) return false;
  if (std::chrono::abs(now - shard.newer_since) >= memory ||
      shard.newer.size() >= max_remembered / shards_.size()) {
    shard.older = std::exchange(shard.newer, {});
    shard.newer_since = now;
  }
  shard.newer.insert(ticket);
  return true;
}

store::Plan SeenReports::claim(store::TicketId ticket, const rules::Rulebook& book) {
  // Never destroyed, like the names.
  static const rules::Limit& limit = *new rules::Limit{rule_of_report_claims()};
  store::Plan plan;
  plan.reset(book, store::Action::take);
  // Not the ticket's own id, or giving back one node's overdue take could free another's.
  plan.set_ticket(Chance::draw());
  plan.add_slot(limit, rules::KeyId::of("report\n", std::to_string(ticket)), memory);
  return plan;
}

}  // namespace penstock::engine
