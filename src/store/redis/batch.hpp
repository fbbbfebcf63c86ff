#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "redis/protocol.hpp"
#include "store/redis/format.hpp"
#include "store/redis/program.hpp"
#include "store/redis/spent_keys.hpp"

namespace penstock::store {

class RedisStore;

/// The plans that go to Redis in one script call, from gathering them to answering them. It does no I/O,
/// and is used again and again, so that it soon stops allocating.
class Batch {
 public:
  /// These bound how long one call holds Redis.
  static constexpr std::size_t max_keys = 256;
  static constexpr std::size_t max_plans = 256;

  enum class Script : std::uint8_t { by_hash, in_full };

  Batch(std::string_view prefix, SpentKeys& spent) : prefix_(prefix), spent_(spent) {}

  /// False, leaving `done` alone, if the plan must go in a later batch. An empty batch takes any plan.
  bool add(const Plan& plan, DecisionCallback& done);
  [[nodiscard]] std::size_t size() const { return plans_.size(); }
  [[nodiscard]] bool full() const { return keys_.size() >= max_keys || plans_.size() >= max_plans; }

  /// The command to send now. With `now`, the script uses that time in place of Redis's.
  std::string_view command(Script script, std::optional<Instant> now);
  [[nodiscard]] Script sent_as() const { return sent_as_; }

  /// Whether the reply has the shape of the script's.
  [[nodiscard]] bool understands(redis::Reply reply) const;
  /// Each answers every plan and leaves the batch empty.
  void complete(redis::Reply reply);
  void fail(RedisStore& store);

 private:
  struct Key {
    Fingerprint fingerprint;
    const rules::Limit* limit = nullptr;
    std::uint32_t name_start = 0;
    std::uint32_t name_size = 0;
    std::uint32_t epoch = 0;
    bool refused = false;
    bool refunded = false;
  };
  struct Waiting {
    DecisionCallback done;
    TicketId ticket = 0;
    Action action = Action::take;
    std::uint16_t first_claim = 0;
    std::uint16_t claims = 0;
  };

  /// Holds the key's number plus one, or zero if the batch does not have it.
  std::uint16_t& index_entry(const Fingerprint& key);
  [[nodiscard]] Demand demand_of(const Waiting& plan) const {
    return {plan.action, std::span{claims_}.subspan(plan.first_claim, plan.claims), plan.ticket};
  }
  void decide(Instant now);
  void tell_spent_keys(Instant now);
  void answer();

  std::string_view prefix_;
  SpentKeys& spent_;

  std::vector<std::shared_ptr<const rules::Rulebook>> books_;
  std::vector<Key> keys_;
  std::array<std::uint16_t, 4 * max_keys> index_{};
  std::string names_;
  std::vector<Waiting> plans_;
  std::vector<Claim> claims_;
  std::vector<std::uint16_t> claim_keys_;
  Program program_;

  std::string command_;
  Script sent_as_ = Script::by_hash;
  Steady::time_point sent_at_;
  std::vector<Snapshot> snapshots_;
  std::vector<Decision> decisions_;
};

}  // namespace penstock::store
