// Fixed windows, sliding windows and sliding logs.
//
// All three keep a ledger of units and the time at which each stops counting, and differ only in that time:
//
//   fixed window    the end of the window, so the ledger has one entry
//   sliding log     a period after the request
//   sliding window  a period after the end of the request's slice, a 32nd of the period. A unit counts for
//                   at least a period and at most 33/32 of one, so sustained overload gets 32/33 of the rate.
//
// store/redis/script/window.lua holds the twin of the decisions made here.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <penstock/rate.hpp>
#include <span>

#include "algorithms/units.hpp"

namespace penstock::algorithms {

constexpr std::int64_t max_log_entries = 100'000;

struct Window {
  static Window fixed(Rate rate, Micros utc_offset);
  static Window from_first_request(Rate rate);
  static Window sliding(Rate rate);
  static Window log(Rate rate);

  /// When a unit admitted at `now` stops counting: `lag` after the end of its slice.
  [[nodiscard]] Instant expiry(Instant now) const;
  /// No unit that was admitted by `now` counts for longer than this.
  [[nodiscard]] Instant latest_expiry(Instant now) const { return now + slice + lag; }

  std::int64_t count = 0;
  Micros slice{1};
  Micros shift{0};  ///< Slices begin where time + shift is a multiple of `slice`.
  Micros lag{0};
  bool joins_newest = false;  ///< A unit expires with those that are still counting, if any are.

  friend bool operator==(const Window&, const Window&) = default;
};

/// Units in order of expiry. The default is empty.
class Ledger {
 public:
  struct Entry {
    Instant expires;
    std::uint64_t total;  ///< Units up to and including this entry. It may wrap; differences stay right.
  };

  /// Units that expire no later than the newest entry join it, so a clock that steps back frees nothing.
  void append(Instant expires, std::int64_t units);
  /// Makes one entry, which expires then, of those that expire no sooner.
  void cut_off_at(Instant latest);
  void drop_entries(std::size_t oldest);
  /// At most as many as it holds.
  void drop_units(std::int64_t oldest);

  [[nodiscard]] std::span<const Entry> entries() const {
    return {entries_.data() + first_, entries_.size() - first_};
  }
  /// The running total ahead of entries()[index].
  [[nodiscard]] std::uint64_t total_before(std::size_t index) const {
    return index == 0 ? dropped_ : entries()[index - 1].total;
  }

 private:
  boost::container::small_vector<Entry, 1> entries_;
  std::size_t first_ = 0;
  std::uint64_t dropped_ = 0;
};

/// A window's ledger as seen at `now`. Only add and give_back change its units.
class WindowMeter {
 public:
  /// Slices begin on the wall clock, which is `wall_offset` ahead of `now`.
  WindowMeter(const Window& window, Ledger& ledger, Instant now, Micros wall_offset = Micros{0});

  /// After the clock has stepped back, has the units count for at most one more period. False if they did.
  bool recover_from_clock_step();

  [[nodiscard]] std::int64_t used() const { return used_; }
  [[nodiscard]] std::int64_t size() const { return window_->count; }
  [[nodiscard]] std::int64_t remaining() const { return used_ < size() ? size() - used_ : 0; }
  [[nodiscard]] Micros reset_after() const;
  /// Until what a request may take grows, if it must leave `kept`.
  [[nodiscard]] Micros refill_after(std::int64_t kept) const;
  /// Until `need` units would be admitted, were `kept` more in use; zero if they would be now. Together they
  /// are at most size().
  [[nodiscard]] Micros retry_after(std::int64_t need, std::int64_t kept) const;
  [[nodiscard]] static Micros wait(std::int64_t /*need*/) { return Micros{0}; }

  void add(std::int64_t units);
  /// The oldest units go. Whichever request is being refunded, the rest then count no shorter than they
  /// should.
  void give_back(std::int64_t units);

 private:
  /// Until so many of the units in use have expired.
  [[nodiscard]] Micros time_to_free(std::int64_t units) const;

  const Window* window_;
  Ledger* ledger_;
  Instant now_;
  Micros wall_offset_;
  std::size_t expired_;
  std::int64_t used_;
};

}  // namespace penstock::algorithms
