#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <bit>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <utility>

#include "algorithms/bucket.hpp"
#include "store/memory/tables.hpp"
#include "store/plan.hpp"

namespace penstock::store {

/// Buckets, which nearly all keys are, in 32 bytes each.
///
/// An entry has the number of a shape: the parts of its state that many entries have in common. Its `used`
/// and `credit` share 93 bits, which is enough because a bucket refills within 100 years. It keeps 64 bits of
/// its key and the key's group, and other bits have chosen the table.
class BucketTable {
 public:
  class Entry {
    friend BucketTable;
    std::uint64_t key_ = 0;
    mutable Instant stamp_;
    mutable std::uint64_t level_ = 0;  ///< The low bits of `used` above `credit`.
    mutable std::uint64_t level_top_ : 29 = 0;
    mutable std::uint64_t shape_ : 24 = 0;
    std::uint64_t group_ : Fingerprint::group_bits = 0;
  };

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  void prefetch(const Fingerprint& key) const { entries_.prefetch(key); }
  /// Null if there is none. Valid until the next insert or drop_full.
  [[nodiscard]] const Entry* find(const Fingerprint& key) const {
    const auto found = entries_.find(key, key.low);
    return found == entries_.end() ? nullptr : &*found;
  }
  /// Finds it, or makes one that must then be written.
  const Entry& insert(const Fingerprint& key);

  [[nodiscard]] algorithms::BucketState read(const Entry& entry, const algorithms::Pace& pace,
                                             Instant now) const {
    // At the pace that wrote it, a bucket that Redis would have forgotten comes out full anyway.
    return shapes_[entry.shape_].pace == pace || !is_forgotten(entry, now) ? unpack(entry)
                                                                           : algorithms::BucketState{};
  }

  void write(const Entry& entry, const algorithms::BucketState& state) {
    const Shape shape{state.pace, state.holds, state.hidden};
    if (shapes_.empty() || shapes_[entry.shape_] != shape) change_shape(entry, shape);
    const algorithms::Wide level = (algorithms::Wide{state.used} << shape.credit_bits()) | state.credit;
    entry.stamp_ = state.stamp;
    entry.level_ = static_cast<std::uint64_t>(level);
    entry.level_top_ = static_cast<std::uint64_t>(level >> 64U) & ((1U << 29U) - 1);
  }

  /// Returns how many it dropped.
  std::size_t drop_full(Instant now);
  void count_groups(GroupCounts& counts) const;

 private:
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(const Entry& entry) const { return entry.key_; }
    std::size_t operator()(const Fingerprint& key) const { return key.low; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Entry& one, const Entry& other) const {
      return (*this)(one, Fingerprint{other.key_, other.group_});
    }
    bool operator()(const Entry& entry, const Fingerprint& key) const {
      return entry.key_ == key.low && entry.group_ == key.group();
    }
  };

  struct Shape {
    [[nodiscard]] unsigned credit_bits() const { return std::bit_width<std::uint64_t>(pace.step) & 63U; }

    algorithms::Pace pace;
    std::int64_t holds;
    std::int64_t hidden;

    friend bool operator==(const Shape&, const Shape&) = default;
    template <class State>
    friend State AbslHashValue(State state, const Shape& shape) {
      return State::combine(std::move(state), shape.pace.gain, shape.pace.step, shape.holds, shape.hidden);
    }
  };

  [[nodiscard]] algorithms::BucketState unpack(const Entry& entry) const {
    const Shape& shape = shapes_[entry.shape_];
    const unsigned bits = shape.credit_bits();
    const algorithms::Wide level = (algorithms::Wide{entry.level_top_} << 64U) | entry.level_;
    return {static_cast<std::int64_t>(level >> bits),
            static_cast<std::int64_t>(entry.level_ & ((std::uint64_t{1} << bits) - 1)),
            entry.stamp_,
            shape.pace,
            shape.holds,
            shape.hidden};
  }

  [[nodiscard]] bool is_forgotten(const Entry& entry, Instant now) const;
  void change_shape(const Entry& entry, const Shape& shape);
  void number(const Entry& entry, const Shape& shape);

  absl::flat_hash_set<Entry, Hash, Equal> entries_;
  boost::container::small_vector<Shape, 1> shapes_;
  absl::flat_hash_map<Shape, std::size_t> numbers_;
};

}  // namespace penstock::store
