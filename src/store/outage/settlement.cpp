// The part of the fallback that tells Redis what was done without it.
#include <algorithm>
#include <iterator>
#include <utility>

#include "store/outage/fallback.hpp"

namespace penstock::store {
namespace {

constexpr std::size_t writes_in_a_delivery = 128;
constexpr std::size_t deliveries_at_a_time = 4;
/// Each is a delivery of its own. A lane has no more requests than this under way.
constexpr std::size_t max_give_backs = 65536;

}  // namespace

bool Fallback::is_unsettled(const Fingerprint& key, Tag tag) {
  const std::scoped_lock lock{mutex_};
  return balances_.has(key, tag) || !outbox_.for_key(key).empty();
}

Outbox::Deliveries Fallback::deliveries_for(const Fingerprint& key, Tag tag) {
  const std::scoped_lock lock{mutex_};
  if (balances_.has(key, tag) && outbox_.size() < max_deliveries)
    post(tag, balances_.take(tag, &key, writes_in_a_delivery));
  return outbox_.for_key(key);
}

Outbox::Deliveries Fallback::next_deliveries(Tag tag) {
  const std::scoped_lock lock{mutex_};
  // Until these are confirmed, the rest stay balances, which go on refilling and take no more room.
  if (outbox_.for_tag(tag, 1).empty()) post(tag, balances_.take(tag, nullptr, writes_in_a_delivery));
  return outbox_.for_tag(tag, deliveries_at_a_time);
}

void Fallback::post(Tag tag, std::vector<Write> writes) {
  for (auto first = writes.begin(); first != writes.end();) {
    const auto end = first + std::min<std::ptrdiff_t>(2 * writes_in_a_delivery, writes.end() - first);
    outbox_.keep({outbox_.open(tag), {std::move_iterator{first}, std::move_iterator{end}}});
    first = end;
  }
  balances_size_ = balances_.size();
}

std::vector<Write> Fallback::due_writes(const Delivery& delivery) {
  const Instant now = clock_.now();
  const auto is_due = [&](const Write& write) {
    bool due = write.expires > now;
    if (due && write.action == Action::take) {
      shares_.counters().with_counter(write.claim, [&](const Counter& counter, Instant /*now*/) {
        due = std::get<algorithms::Holders*>(counter.state)->has(write.ticket);
      });
    }
    return due;
  };
  std::vector<Write> writes;
  std::ranges::copy_if(delivery.writes, std::back_inserter(writes), is_due);
  return writes;
}

void Fallback::keep_call(Delivery delivery) {
  const Instant now = clock_.now();
  for (Write& write : delivery.writes) write.expires = end_of_effect(write.claim, now);
  const std::scoped_lock lock{mutex_};
  outbox_.keep(std::move(delivery));
  owes_charges_ = true;
}

void Fallback::keep_write(Write write) {
  if (outbox_.size() >= max_give_backs) {
    note_no_room();
    return;
  }
  const CallId id = outbox_.open(tag_of(write.key));
  keep_call({id, {std::move(write)}});
}

void Fallback::close_call(const CallId& id) {
  // With the lock, no release finds a slot both here and in Redis.
  std::unique_lock lock{mutex_, std::defer_lock};
  if (has_given_slots_) lock.lock();
  const std::shared_ptr<const Delivery> delivery = outbox_.close(id);
  if (!delivery) return;
  for (const Write& write : delivery->writes) {
    if (write.action == Action::take) use_ticket_here({Action::release, {&write.claim, 1}, write.ticket});
  }
}

}  // namespace penstock::store
