#include "store/memory/bucket_table.hpp"

#include "store/step.hpp"

namespace penstock::store {

static_assert(sizeof(BucketTable::Entry) == 32);

const BucketTable::Entry& BucketTable::insert(const Fingerprint& key) {
  Entry entry;
  entry.key_ = key.low;
  entry.group_ = key.high & (Fingerprint::groups - 1);
  return *entries_.insert(entry).first;
}

std::size_t BucketTable::drop_full(Instant now) {
  return drop_from(entries_, [&](const Entry& entry) { return is_forgotten(entry, now); });
}

void BucketTable::count_groups(GroupCounts& counts) const {
  for (const Entry& entry : entries_) counts.add(entry.group_);
}

bool BucketTable::is_forgotten(const Entry& entry, Instant now) const {
  const algorithms::BucketState state = unpack(entry);
  const std::int64_t units = state.used + state.hidden;
  return units == 0 || forgotten_at(state.stamp + state.pace.drain_time(units, state.credit)) <= now;
}

void BucketTable::change_shape(const Entry& entry, const Shape& shape) {
  // CL.THROTTLE's callers can bring any number of shapes, so those that no entry has any more must go.
  constexpr std::size_t few = 16;
  if (shapes_.size() > (2 * entries_.size()) + few) {
    const auto old = std::exchange(shapes_, {});
    numbers_.clear();
    for (const Entry& other : entries_) number(other, old[other.shape_]);
  }
  number(entry, shape);
}

void BucketTable::number(const Entry& entry, const Shape& shape) {
  const auto [found, is_new] = numbers_.try_emplace(shape, shapes_.size());
  if (is_new) shapes_.push_back(shape);
  entry.shape_ = found->second & ((1U << 24U) - 1);
}

}  // namespace penstock::store
