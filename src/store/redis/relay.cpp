#include "store/redis/relay.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

#include "store/redis/redis_store.hpp"

namespace penstock::store {
namespace {

using algorithms::Micros;

constexpr std::chrono::milliseconds time_after_silence{15};

/// The higher, the earlier.
int rank_of(const Claim& claim) {
  return !claim.can_fit() ? std::numeric_limits<int>::max() : static_cast<int>(claim.limit->rule.per.size());
}

Micros longest_wait(std::span<const Claim> claims) {
  Micros longest{0};
  for (const Claim& claim : claims) {
    const auto* bucket = std::get_if<algorithms::Bucket>(&claim.limit->settings);
    if (bucket != nullptr) longest = std::max(longest, bucket->max_wait);
  }
  return longest;
}

std::chrono::milliseconds time_to_clear(const Decision& refusal) {
  return refusal.retry_after.value_or(std::chrono::milliseconds::max());
}

}  // namespace

void Relay::Claims::add(const Claim& claim, const KeyId& key) {
  claims.push_back(claim);
  keys.push_back(key);
}

void Relay::Claims::erase(std::size_t first, std::size_t end) {
  const auto from = static_cast<std::ptrdiff_t>(first);
  const auto to = static_cast<std::ptrdiff_t>(end);
  claims.erase(claims.begin() + from, claims.begin() + to);
  keys.erase(keys.begin() + from, keys.begin() + to);
}

void Relay::Claims::clear() {
  claims.clear();
  keys.clear();
}

void Relay::begin(const Task& task) {
  if (book_.get() != task.book) book_ = task.book->shared_from_this();
  action_ = task.demand.action;
  ticket_ = task.demand.ticket;
  needs_redis_ = task.demand.needs_redis;
  since_ = std::min(task.since, Steady::now());
  next_ = 0;
  for (Claims* claims : {&all_, &taken_, &away_}) claims->clear();
  marks_.clear();
  decision_ = {};
  put_in_order(task);
  if (action_ == Action::take) skip_spent_legs();
}

void Relay::put_in_order(const Task& task) {
  const std::span<const Claim> claims = task.demand.claims;
  PerClaim<std::tuple<int, Tag, std::size_t>> order;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    int rank = 0;
    for (std::size_t j = 0; j < claims.size(); ++j) {
      if (tag_of(task.keys[j]) == tag_of(task.keys[i])) rank = std::max(rank, rank_of(claims[j]));
    }
    order.emplace_back(-rank, tag_of(task.keys[i]), i);
  }
  std::ranges::sort(order);
  for (const auto& [rank, tag, index] : order) all_.add(claims[index], task.keys[index]);
}

/// Knowing that a later leg will refuse saves taking from the earlier ones, and giving back.
void Relay::skip_spent_legs() {
  for (std::size_t first = 0; first < all_.claims.size();) {
    const std::size_t end = end_of_leg(first);
    const Demand leg{action_, std::span{all_.claims}.subspan(first, end - first), ticket_};
    const std::optional<Decision> refusal = store_.spent_keys().refusal(leg);
    if (!refusal) {
      first = end;
      continue;
    }
    merge(*refusal);
    // A flood on the first leg's key must cost Redis nothing, not even a look at the others.
    if (first == 0) next_ = std::numeric_limits<std::size_t>::max();
    all_.erase(first, end);
  }
}

std::size_t Relay::end_of_leg(std::size_t first) const {
  std::size_t end = first + 1;
  while (end < all_.keys.size() && tag_of(all_.keys[end]) == tag_of(all_.keys[first])) ++end;
  return end;
}

Task Relay::task_of(const Claims& claims) const {
  return {.book = book_.get(),
          .demand = {action_, claims.claims, ticket_, needs_redis_},
          .keys = claims.keys,
          .since = since_};
}

std::optional<Tag> Relay::next_tag() const {
  return next_ < all_.keys.size() ? std::optional{tag_of(all_.keys[next_])} : std::nullopt;
}

Task Relay::next_leg(bool one_key) {
  const std::size_t end = one_key ? next_ + 1 : end_of_leg(next_);
  leg_.clear();
  for (std::size_t i = next_; i < end; ++i) {
    Claim claim = all_.claims[i];
    if (!decision_.allowed && action_ == Action::take) claim.units = 0;
    // A lease starts at the caller's turn, which another leg may set.
    if (claim.limit->slots() != nullptr && claim.units > 0) {
      claim.units += (decision_.wait + longest_wait(std::span{all_.claims}.subspan(end))).count();
    }
    leg_.add(claim, all_.keys[i]);
  }
  Task leg = task_of(leg_);
  leg.urgent = next_ > 0;
  return leg;
}

void Relay::hear(const Decision& decision, std::span<const Instant> marks) {
  next_ += leg_.claims.size();
  merge(decision);
  if (!decision.allowed || action_ != Action::take) return;
  for (std::size_t i = 0; i < leg_.claims.size(); ++i) taken_.add(leg_.claims[i], leg_.keys[i]);
  marks_.insert(marks_.end(), marks.begin(), marks.end());
}

void Relay::pass_leg_without_redis() {
  // Silence has used up the timeout, and the legs that are left must not be taken for overload.
  since_ = std::max(since_, Steady::now() - store_.settings().access.timeout + time_after_silence);
  next_ += leg_.claims.size();
}

void Relay::hear_away() {
  pass_leg_without_redis();
  for (std::size_t i = 0; i < leg_.claims.size(); ++i) away_.add(leg_.claims[i], leg_.keys[i]);
}

void Relay::hear_instead(const Decision& decision) {
  pass_leg_without_redis();
  if (decision_.allowed) merge(decision);
  if (!decision.allowed) next_ = all_.claims.size();
}

Decision Relay::conclude() {
  if (decision_.allowed && !away_.claims.empty()) merge(store_.without_redis(task_of(away_)));
  // Even on a refusal, as a leg that went unanswered may hold a slot, which the engine then frees.
  decision_.degraded |= !away_.claims.empty();
  return decision_;
}

void Relay::merge(const Decision& leg) {
  const bool degraded = decision_.degraded || leg.degraded;
  if (!leg.allowed) {
    if (decision_.allowed || time_to_clear(leg) > time_to_clear(decision_)) decision_ = leg;
  } else if (decision_.allowed) {
    const std::chrono::milliseconds wait = std::max(decision_.wait, leg.wait);
    if (decision_.by.empty() || (!leg.by.empty() && leg.remaining < decision_.remaining)) decision_ = leg;
    decision_.wait = wait;
  }
  decision_.degraded = degraded;
}

}  // namespace penstock::store
