// One limit's `adapt` on one node.
//
// Nodes that each steered by themselves would fight: one's dip is another's room to grow. So one node leads.
// The others post what they see as notes, and take the size from its record. The leader renews that record
// several times a second, and when it stops, the first node to replace the record goes on from there.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <span>

#include "engine/adapt/governor.hpp"
#include "engine/adapt/totals.hpp"
#include "store/board.hpp"

namespace penstock::engine {

/// Not thread-safe, but for its totals.
class Adapter {
 public:
  /// `id` is random, and stands for this adapter on the board.
  Adapter(const rules::Limit& limit, std::uint64_t id);
  /// Takes up changed rules that have the same signature.
  void reload(const rules::Limit& limit);

  /// Where there is no fleet, or no word from it.
  void steer_alone(const Signals& heard_here, Instant now);
  /// The same for signals only, when one has just been heard.
  void follow(const Signals& heard_here, Instant now) { governor_.follow(heard_here, now); }
  /// The board has not answered, and this many nodes are now each on their own.
  void lose_board(std::int64_t nodes);

  /// Adds at most one record and one note.
  void post(const Signals& heard_here, Instant now, store::Posting& posting);
  void hear_record(const store::Record& record, Instant now);
  void hear_notes(std::span<const std::string> notes, const Signals& heard_here, Instant now);
  void regain_board();
  /// The clock has stepped.
  void shift(algorithms::Micros step, Instant now);

  /// Brings size() up to date, and returns whether it changed.
  bool refresh();
  [[nodiscard]] const rules::Size& size() const { return size_; }
  [[nodiscard]] const Governor& governor() const { return governor_; }
  [[nodiscard]] const std::shared_ptr<Totals>& totals() const { return totals_; }
  [[nodiscard]] const rules::KeyId& topic() const { return topic_; }

  const rules::Name name;
  const std::uint64_t signature_id;

 private:
  enum class Role : std::uint8_t { follower, leader, alone };

  [[nodiscard]] Signals among(const Signals& signals) const;
  [[nodiscard]] algorithms::Traffic take_own_traffic();

  std::uint64_t id_;
  rules::KeyId topic_;
  Governor governor_;
  std::shared_ptr<Totals> totals_ = std::make_shared<Totals>();
  rules::Size size_;

  Role role_ = Role::follower;
  Instant version_{};  ///< Of the record.
  /// When the record was written. Its version says so, unless the clock has stepped back and left it ahead.
  Instant written_{};
  rules::Size size_posted_{};
  std::string note_posted_;
  Instant note_posted_at_{};
  Instant notes_read_at_{};
  Instant stepped_at_{};

  /// The totals that have been learned from: this node's, and each other witness's.
  algorithms::Traffic own_counted_{};
  absl::flat_hash_map<std::uint64_t, algorithms::Traffic> counted_;
};

}  // namespace penstock::engine
