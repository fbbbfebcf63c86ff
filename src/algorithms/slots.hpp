// Slots: at most so many tickets at once, each of which lapses by itself.
//
// A half-open breaker's probes are slots too, except that one which is reported stays taken, with its result.
// store/redis/script/slots.lua holds the twin.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "algorithms/counts.hpp"

namespace penstock::algorithms {

/// Random, so that nodes need not agree on it and no ticket can guess another's.
using TicketId = std::uint64_t;

constexpr Micros max_lease = std::chrono::hours{24};
/// After this, a round of probes that has not been completed hands that one out again.
constexpr Micros ended_probe_lease = std::chrono::hours{1};

struct Slots {
  std::int64_t count = 0;
  Micros lease{0};
  bool are_probes = false;
};

/// The tickets that hold one key's slots. The default is none.
class Holders {
 public:
  Holders() = default;
  /// For a view of part of a key: this many hold slots without being named, and these probes have ended.
  Holders(std::int64_t unnamed, Counts ended) : unnamed_(unnamed), ended_(ended) {}

  void drop_lapsed(Instant now);
  void add(TicketId ticket, Instant lapses);
  void set_unnamed(std::int64_t count) { unnamed_ = count; }

  // Each returns whether the ticket holds a slot, and does nothing if not.
  bool release(TicketId ticket);
  /// It never brings the lapse forward.
  bool renew(TicketId ticket, Instant lapses);
  bool end_probe(TicketId ticket, bool failed, Instant now);

  [[nodiscard]] bool has(TicketId ticket) const { return by_ticket_.contains(ticket); }
  [[nodiscard]] std::int64_t size() const { return unnamed_ + std::ssize(by_ticket_); }
  [[nodiscard]] Counts ended_probes() const { return ended_; }
  [[nodiscard]] const std::set<std::pair<Instant, TicketId>>& by_lapse() const { return by_lapse_; }
  /// Of those that have not lapsed by `now`.
  [[nodiscard]] std::optional<TicketId> first_to_lapse(Instant now) const;
  /// Instant::min() if it names no ticket.
  [[nodiscard]] Instant last_lapse() const;

 private:
  struct Holder {
    Instant lapses;
    Counts result{};  ///< One call, once its probe has ended.
  };

  /// Null if it is absent or has ended.
  Holder* running(TicketId ticket);
  void move(TicketId ticket, Holder& holder, Instant lapses);

  std::unordered_map<TicketId, Holder> by_ticket_;
  std::set<std::pair<Instant, TicketId>> by_lapse_;
  std::int64_t unnamed_ = 0;
  Counts ended_;
};

}  // namespace penstock::algorithms
