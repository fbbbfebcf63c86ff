#pragma once

#include <algorithm>
#include <array>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>
#include <string_view>

#include "rules/key_id.hpp"
#include "rules/rulebook.hpp"
#include "store/fingerprint.hpp"

namespace penstock::store {

using algorithms::TicketId;
using rules::KeyId;

/// A policy's limits with their guards, and a probe.
constexpr std::size_t max_claims = rules::max_counters_in_a_policy + 1;

/// The numbers are part of the script's input.
enum class Action : std::uint8_t {
  take = 0,
  // These have no claims on slots.
  refund = 1,
  charge = 2,
  // These have one claim, on a slot or a probe, and are allowed if their ticket holds it.
  release = 3,
  renew = 4,
  pass_probe = 5,
  fail_probe = 6,
};

/// What a request asks of one counter. A limit's guards come right after it: the two of `fair_by`, of which
/// the tenant's has its weight for `need`, and then a ban, which counts a refusal if it has units and is
/// lifted by a refund.
struct Claim {
  /// Whether waiting could ever make room for it.
  [[nodiscard]] bool can_fit() const { return limit->is_guard() || need + kept <= limit->size(); }
  /// How much more it could be made to leave, and still fit.
  [[nodiscard]] std::int64_t room_to_spare() const {
    return std::max<std::int64_t>(0, limit->size() - need - kept);
  }

  const rules::Limit* limit = nullptr;
  Fingerprint key;
  std::int64_t need = 1;  ///< What a take must find room for. At least 1.
  /// What is taken, refunded or charged; for a slot, its lease in microseconds. Zero only looks.
  std::int64_t units = 1;
  KeyId slot_key{};       ///< For a slot, as its ticket must name it without the values.
  std::int64_t kept = 0;  ///< What a take must leave for others.
  Priority priority = Priority::critical;
};

/// What a plan asks, without the means to name its keys outside this process.
struct Demand {
  Action action = Action::take;
  std::span<const Claim> claims{};
  TicketId ticket = 0;  ///< Who holds the slots.
  /// It is Redis's to decide or nobody's: it is `unavailable` in an outage, and is not kept for later. It
  /// runs even when Redis is full, so it must be something that frees memory, such as a reset or a job on its
  /// way out.
  bool needs_redis = false;
};

/// One request to a store: claims that succeed or fail together. It points into a rulebook that it does not
/// own, so whoever keeps it for later keeps book() too.
class Plan {
 public:
  void reset(const rules::Rulebook& book, Action action);
  /// Names the holder of its slots.
  void set_ticket(TicketId ticket) { ticket_ = ticket; }
  /// See Demand::needs_redis.
  void require_redis() { needs_redis_ = true; }
  /// Adds the next `per` value of the claim that add_claim will complete.
  void add_value(std::string_view value) { values_.add(value); }
  void add_claim(const rules::Limit& limit, std::int64_t need, std::int64_t units);
  /// Of the claim last added.
  void set_priority(Priority priority) {
    claims_.back().priority = priority;
    claims_.back().kept = claims_.back().limit->kept_from(priority);
  }
  /// For a slot or probe whose key is known.
  void add_slot(const rules::Limit& limit, const KeyId& key, algorithms::Micros lease);

  [[nodiscard]] const rules::Rulebook& book() const { return *book_; }
  [[nodiscard]] Action action() const { return action_; }
  [[nodiscard]] std::span<const Claim> claims() const { return {claims_.data(), claims_.size()}; }
  [[nodiscard]] Demand demand() const { return {action_, claims(), ticket_, needs_redis_}; }
  [[nodiscard]] KeyId key_id(std::size_t index) const;
  /// The packed `per` values of claims()[index].
  [[nodiscard]] std::string_view values(std::size_t index) const {
    return {values_.bytes().data() + bounds_[index],
            static_cast<std::size_t>(bounds_[index + 1] - bounds_[index])};
  }

 private:
  const rules::Rulebook* book_ = nullptr;
  Action action_ = Action::take;
  bool needs_redis_ = false;
  TicketId ticket_ = 0;
  boost::container::small_vector<Claim, 3> claims_;
  rules::PackedValues values_;
  std::array<std::uint32_t, max_claims + 1> bounds_{};
};

}  // namespace penstock::store
