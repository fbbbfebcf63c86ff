#include "store/plan.hpp"

#include "store/guards.hpp"

namespace penstock::store {

void Plan::reset(const rules::Rulebook& book, Action action) {
  book_ = &book;
  action_ = action;
  needs_redis_ = false;
  ticket_ = 0;
  claims_.clear();
  values_.clear();
}

void Plan::add_claim(const rules::Limit& limit, std::int64_t need, std::int64_t units) {
  const std::size_t index = claims_.size();
  bounds_[index + 1] = static_cast<std::uint32_t>(values_.bytes().size());
  if (const algorithms::Slots* slots = limit.slots()) {
    add_slot(limit, KeyId::of(limit.signature, values(index)),
             units > 0 ? slots->lease : algorithms::Micros{0});
  } else {
    const bool has_one_value = limit.per.size() == 1 && !limit.is_guard();
    const std::string_view bytes = values(index).substr(has_one_value ? 2 : 0);
    claims_.push_back({&limit, Fingerprint::of(limit.signature_id, bytes), need, units});
  }
}

void Plan::add_slot(const rules::Limit& limit, const KeyId& key, algorithms::Micros lease) {
  bounds_[claims_.size() + 1] = static_cast<std::uint32_t>(values_.bytes().size());
  claims_.push_back({&limit, Fingerprint::of(~std::uint64_t{0}, key.bytes()), 1, lease.count(), key});
}

KeyId Plan::key_id(std::size_t index) const {
  const Claim& claim = claims_[index];
  if (claim.limit->slots() != nullptr) return claim.slot_key;
  KeyId id = KeyId::of(claim.limit->signature, values(index));
  // One script call must reach a limit and its guards.
  const std::optional<std::size_t> guarded =
      claim.limit->is_guard() ? guarded_by(claims(), index) : std::nullopt;
  if (guarded) id.tag = KeyId::tag_for(values(*guarded));
  return id;
}

}  // namespace penstock::store
