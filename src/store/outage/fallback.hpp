#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "store/outage/balances.hpp"
#include "store/outage/census.hpp"
#include "store/outage/last_known.hpp"
#include "store/outage/outbox.hpp"
#include "store/outage/redis_clock.hpp"
#include "store/outage/shares.hpp"

namespace penstock::store {

/// Answers in Redis's place while it is away, as each limit's `on_store_error` says, and keeps what Redis
/// must be told when it returns. Thread-safe.
class Fallback {
 public:
  /// Past this many unconfirmed deliveries, charges and refunds are refused, and balances wait.
  static constexpr std::size_t max_deliveries = 4096;

  /// How far a charge or refund has got.
  enum class Progress : std::uint8_t {
    unsent,
    begun,      ///< Redis has its other claims, so it is too late to refuse it.
    in_outbox,  ///< Redis will get it by another way.
  };

  /// An empty clock follows Redis's.
  Fallback(std::int64_t expected_nodes, std::size_t max_keys, Clock clock,
           std::shared_ptr<Incidents> incidents);

  /// `keys` matches the claims.
  Decision apply(const rules::Rulebook& book, const Demand& demand, std::span<const KeyId> keys,
                 Progress progress = Progress::unsent);
  /// The answer to an action on a ticket, if it was here that the ticket got its slot and Redis knows nothing
  /// of that.
  std::optional<Decision> use_ticket(const Demand& demand);
  /// For the release of a slot that this node's share does not hold: one that another node gave out from its
  /// share, or one that is in Redis and cannot be released there. Freeing one here in its place keeps the
  /// fleet's total true. Otherwise every share would soon be held by calls that have ended.
  void release_in_lieu(Demand release, bool is_in_redis);

  // Settling up: see outbox.hpp.
  [[nodiscard]] bool has_unsettled() const { return balances_size_ > 0 || outbox_.size() > 0; }
  /// Whether what is unsettled may include a charge or refund, which its caller was told is safe.
  [[nodiscard]] bool owes_charges() const { return owes_charges_; }
  /// Whether a charge or refund could be kept if it had to be. If not, that counts as an incident.
  [[nodiscard]] bool can_keep_more(bool on_any_key) const;
  [[nodiscard]] bool is_unsettled(const Fingerprint& key, Tag tag);
  /// All that Redis must be told before it decides on that key.
  Outbox::Deliveries deliveries_for(const Fingerprint& key, Tag tag);
  /// The next few of one tag.
  Outbox::Deliveries next_deliveries(Tag tag);
  /// Its writes that still matter.
  std::vector<Write> due_writes(const Delivery& delivery);
  CallId open_call(Tag tag) { return outbox_.open(tag); }
  /// For a call that may or may not have run.
  void keep_call(Delivery delivery);
  /// For a give-back that could not be sent.
  void keep_write(Write write);
  /// For a call that has run, or whose writes need not.
  void close_call(const CallId& id);

  LastKnown& last_known() { return last_known_; }
  RedisClock& clock() { return clock_; }
  Census& census() { return census_; }
  /// Drops some of the counters that are full again, and of the balances that have expired.
  void tidy();

 private:
  /// A claim, and how its share stood before it.
  struct Part {
    std::size_t index = 0;
    std::int64_t nodes = 1;
    std::int64_t used_before = 0;
  };

  /// Adds to `parts` the claims that Redis may have to be told of.
  Decision apply_to_shares(const Demand& demand, std::span<const KeyId> keys, PerClaim<Part>& parts);
  [[nodiscard]] bool has_room_for(const Demand& demand, std::span<const KeyId> keys) const;
  void note_no_room() const;
  void start_share(const Claim& claim, const KeyId& key, const Claim& part);
  std::optional<Decision> use_ticket_here(const Demand& demand);
  void post(Tag tag, std::vector<Write> writes);

  std::size_t max_keys_;
  std::shared_ptr<Incidents> incidents_;
  RedisClock clock_;
  Census census_;
  LastKnown last_known_;
  Outbox outbox_;

  std::mutex mutex_;
  Shares shares_;
  Balances balances_{shares_};
  /// It falls only once what was taken from the balances is in the outbox.
  std::atomic<std::size_t> balances_size_{0};
  std::atomic<bool> owes_charges_{false};
  std::atomic<bool> has_given_slots_{false};
};

}  // namespace penstock::store
