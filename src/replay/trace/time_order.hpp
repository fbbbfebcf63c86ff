#pragma once

#include <boost/container/vector.hpp>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "replay/trace/record.hpp"
#include "replay/trace/trace.hpp"

namespace penstock::replay {

constexpr std::size_t default_reorder_window = 100'000;
constexpr std::size_t max_reorder_window = 100'000'000;

/// A trace's requests in order of time, and of line where times are equal.
///
/// It reads until it holds twice `window` requests, sorts them and hands out the earlier half, so a request
/// finds its place unless more than `window` later ones precede it. A window of requests rather than of time
/// takes the same memory at any traffic, and one stamp far in the future does not close it.
class TimeOrder {
 public:
  TimeOrder(Trace& trace, std::size_t window);

  /// False at the end. A request that comes too late for its place is skipped. If over 1% do, the trace is
  /// not in order at all, and this throws Error.
  bool next(Record& record);

 private:
  struct Held {
    Instant time;
    std::int64_t line;
    std::int64_t cost;
    std::size_t offset;  ///< Of its values in text_, each after its length.
    Ending ending;
  };

  void drop_released();
  void read_and_sort();
  void hold(const Record& record);
  std::size_t unpack(const Held& held);
  void reject_if_unordered() const;

  Trace& trace_;
  std::size_t window_;
  std::vector<Held> held_;
  boost::container::vector<char> text_;
  boost::container::vector<char> spare_text_;
  std::vector<std::string_view> values_;
  std::size_t released_ = 0;
  std::size_t releasable_ = 0;
  bool at_end_ = false;

  Instant last_released_{};
  std::int64_t requests_ = 0;
  std::int64_t late_ = 0;
  std::int64_t first_late_line_ = 0;
};

}  // namespace penstock::replay
