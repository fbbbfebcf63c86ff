#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "store/redis/task.hpp"
#include "store/tags.hpp"

namespace penstock::store {

class RedisStore;

/// A plan whose keys no one script call can reach, applied in legs, one after another. It does no I/O, and
/// is used again and again.
///
/// The leg with most `per` attributes goes first, so that a client over its own limit never touches a shared
/// one. After a refusal the other legs only look, and what was taken is given back. Until then it is missing
/// for others, so a relay may refuse too much but never admits too much. Legs whose Redis is away are left
/// for the end, and answered together.
class Relay {
 public:
  explicit Relay(RedisStore& store) : store_(store) {}

  /// The task must have its keys.
  void begin(const Task& task);

  /// Empty once no leg is left.
  [[nodiscard]] std::optional<Tag> next_tag() const;
  /// Valid until the next call. Unless something is heard of it, the same claims come again.
  Task next_leg(bool one_key);
  /// `marks` match the leg's claims.
  void hear(const Decision& decision, std::span<const Instant> marks);
  /// For a leg of a take.
  void hear_away();
  /// For a leg whose answer did not come from Redis, and ends the relay if it is a refusal.
  void hear_instead(const Decision& decision);
  /// Whether a leg has been heard of.
  [[nodiscard]] bool has_begun() const { return next_ > 0; }
  void allow(Steady::duration more_time) { since_ += more_time; }

  /// Once no leg is left. If it is a refusal, taken() must be given back.
  Decision conclude();
  [[nodiscard]] Task taken() const { return task_of(taken_); }
  [[nodiscard]] std::span<const Instant> marks() const { return marks_; }

  DecisionCallback done;

 private:
  struct Claims {
    void add(const Claim& claim, const KeyId& key);
    void erase(std::size_t first, std::size_t end);
    void clear();

    std::vector<Claim> claims;
    std::vector<KeyId> keys;
  };

  [[nodiscard]] Task task_of(const Claims& claims) const;
  [[nodiscard]] std::size_t end_of_leg(std::size_t first) const;
  void pass_leg_without_redis();
  void put_in_order(const Task& task);
  void skip_spent_legs();
  void merge(const Decision& leg);

  RedisStore& store_;
  std::shared_ptr<const rules::Rulebook> book_;
  Action action_ = Action::take;
  TicketId ticket_ = 0;
  bool needs_redis_ = false;
  Steady::time_point since_;

  Claims all_;
  std::size_t next_ = 0;
  Claims leg_;
  Claims taken_;
  std::vector<Instant> marks_;
  Claims away_;
  Decision decision_;
};

}  // namespace penstock::store
