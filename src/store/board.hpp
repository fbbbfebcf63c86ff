// Where a fleet's nodes leave things for each other, off the path of any request. It gives no meaning to
// what it holds. It has three kinds of entry, each filed under a topic:
//
//   record   one for the fleet, changed by compare-and-set. Every node hears of each change.
//   note     one from each node, read only on request
//   roll     the nodes that have lately answered it
//
// All three are forgotten in time. What must last is a pin.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <penstock/options.hpp>
#include <string>
#include <vector>

#include "rules/key_id.hpp"
#include "store/pins.hpp"

namespace penstock::store {

struct Record {
  /// The board forgets a record no sooner than this after it was written.
  static constexpr std::chrono::hours life{48};

  rules::KeyId topic{};
  /// When it was written, made unique on the board. The epoch stands for no record.
  Instant version{};
  std::string text{};
};

struct Note {
  rules::KeyId topic{};
  std::string text{};  ///< Empty leaves this node's note as it is.
  std::chrono::milliseconds keep{0};
  bool read_others = false;
};

/// What a node sends in one exchange.
struct Posting {
  /// Bounds how long one exchange holds Redis.
  static constexpr std::size_t max_entries = 256;
  static constexpr std::chrono::seconds roll_life{5};

  std::uint64_t node = 0;
  /// From the last News.
  Instant cursor{};
  /// Each is written unless the board's is newer than the version it gives, and within its life. One with no
  /// text only asks for the board's.
  std::vector<Record> records{};
  std::vector<Note> notes{};
  std::vector<rules::KeyId> rolls{};
};

struct News {
  Instant now{};
  Instant cursor{};
  bool more = false;        ///< There are further changes to hear of.
  bool lost_state = false;  ///< The board is behind the cursor it was given, so it starts from the beginning.
  /// Those that have changed, and those that were posted, as they now stand.
  std::vector<Record> records{};
  /// For each note posted: the other nodes', if it asked.
  std::vector<std::vector<std::string>> notes{};
  /// For each roll answered: how many nodes are on it.
  std::vector<std::int64_t> rolls{};
};

class Board {
 public:
  using Callback = std::function<void(const std::optional<News>&)>;

  virtual ~Board() = default;

  /// Calls `done` once, perhaps before returning. Without news, the posting may or may not have been applied.
  virtual void exchange(const Posting& posting, Callback done) = 0;
  /// On the same terms.
  virtual void pin(const Pinning& pinning, std::function<void(std::optional<Pins>)> done) = 0;
};

}  // namespace penstock::store
