#pragma once

#include <absl/container/flat_hash_set.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <vector>

#include "store/plan.hpp"

namespace penstock::engine {

/// The tickets that have lately been reported to this node as text. Thread-safe.
class SeenReports {
 public:
  /// How long a report that must count only once is remembered, here and in Redis.
  static constexpr std::chrono::minutes memory{2};
  /// If more such reports than this arrive within `memory`, this node forgets the oldest early.
  static constexpr std::size_t max_remembered = 3'600'000;

  /// For any report. It takes no lock, and a later ticket can take an earlier one's place.
  bool probably_first(store::TicketId ticket) {
    return recent_[ticket % recent_.size()].exchange(ticket, std::memory_order_relaxed) != ticket;
  }
  /// For a report that must count only once.
  bool first(store::TicketId ticket, Instant now);

  /// A take that the store allows to one node only: of the one slot under the ticket's own key. While Redis
  /// is away it is allowed to every node.
  static store::Plan claim(store::TicketId ticket, const rules::Rulebook& book);

 private:
  static constexpr std::size_t recent_reports = 65536;

  /// Two generations, so that forgetting is dropping the older one.
  struct alignas(64) Shard {
    std::mutex mutex;
    absl::flat_hash_set<store::TicketId> newer;
    absl::flat_hash_set<store::TicketId> older;
    Instant newer_since{};
  };

  std::vector<std::atomic<store::TicketId>> recent_ =
      std::vector<std::atomic<store::TicketId>>(recent_reports);
  std::array<Shard, 64> shards_;
};

}  // namespace penstock::engine
