#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "redis/protocol.hpp"
#include "redis/script.hpp"
#include "store/outage/last_known.hpp"
#include "store/redis/format.hpp"
#include "store/redis/program.hpp"
#include "store/redis/spent_keys.hpp"
#include "store/redis/task.hpp"

namespace penstock::store {

/// The tasks that go to Redis in one script call, from gathering them to deciding them. It does no I/O,
/// and is used again and again, so that it soon stops allocating.
class Batch {
 public:
  /// This bounds how long one call holds Redis.
  static constexpr std::size_t max_weight = 256;

  Batch(SpentKeys& spent, LastKnown& last_known) : spent_(spent), last_known_(last_known) {}

  /// False, leaving `recipient` alone, if the task must go in a later batch. An empty batch takes any task.
  /// The caller keeps to max_weight.
  bool add(const Task& task, Recipient& recipient);
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t weight() const { return std::max(keys_.size(), entries_.size()); }
  /// Whether all its tasks do to one key what this one does.
  [[nodiscard]] bool has_only_the_like_of(const Task& task) const;

  /// Whether any of its tasks must arrive, and those tasks' writes.
  [[nodiscard]] bool must_arrive() const { return must_arrive_; }
  [[nodiscard]] std::vector<Write> writes_that_must_arrive() const;

  /// For a call that leaves now.
  void write_arguments(redis::Arguments& out, const KeyShape& shape, const CallSettings& call);

  /// Whether the reply has the shape of the script's.
  [[nodiscard]] bool understands(redis::Reply reply) const;
  /// Works out every task's decision, and returns Redis's time.
  Instant decide(redis::Reply reply);
  /// For a call that may have run, though nothing more will be heard of it.
  void lose();
  /// For a call that ran earlier, so that what is remembered of its keys is from before it.
  void forget_last_known();

  [[nodiscard]] Task task(std::size_t index) const;
  [[nodiscard]] Recipient& recipient(std::size_t index) { return entries_[index].recipient; }
  // These two once decided. The marks match the task's claims; see Task::mark.
  [[nodiscard]] const Decision& decision(std::size_t index) const { return decisions_[index]; }
  [[nodiscard]] std::span<const Instant> marks(std::size_t index) const {
    return part(marks_, entries_[index]);
  }

  void clear();

 private:
  struct Key {
    Fingerprint fingerprint;
    const rules::Limit* limit = nullptr;
    KeyId id;
    std::uint32_t epoch = 0;
    bool refused = false;
    bool refunded = false;
    // For slots. Only a take has the script count all the holders.
    bool taken_from = false;
    std::uint16_t released = 0;
  };
  struct Entry {
    Recipient recipient;
    const rules::Rulebook* book = nullptr;
    TicketId ticket = 0;
    std::optional<Instant> mark;
    Action action = Action::take;
    bool needs_redis = false;
    std::uint16_t first_claim = 0;
    std::uint16_t claims = 0;
  };

  /// An entry's part of something that has an item for each claim.
  template <class Item>
  static std::span<const Item> part(const std::vector<Item>& items, const Entry& entry) {
    return std::span{items}.subspan(entry.first_claim, entry.claims);
  }
  /// Holds the key's number plus one, or zero if the batch does not have it.
  std::uint16_t& index_entry(const Fingerprint& key);
  void replay(const Entry& entry, Instant now);
  void tell_spent_keys(Instant now);
  void tell_last_known(Instant now);

  SpentKeys& spent_;
  LastKnown& last_known_;

  std::vector<std::shared_ptr<const rules::Rulebook>> books_;
  std::vector<Key> keys_;
  std::array<std::uint16_t, 4 * max_weight> index_{};
  std::vector<Entry> entries_;
  std::vector<Claim> claims_;
  std::vector<std::uint16_t> claim_keys_;
  std::vector<KeyId> claim_ids_;
  Program program_;
  bool must_arrive_ = false;

  std::string name_;
  Steady::time_point sent_at_;
  std::vector<Snapshot> snapshots_;
  std::vector<Decision> decisions_;
  std::vector<Instant> marks_;
};

}  // namespace penstock::store
