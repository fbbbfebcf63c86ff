#include "replay/trace/time_order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <penstock/errors.hpp>
#include <utility>

namespace penstock::replay {
namespace {

using Length = std::uint32_t;

/// Requests whose values are longer than this, on average, narrow the window rather than take more memory.
constexpr std::size_t bytes_per_request = 256;

}  // namespace

TimeOrder::TimeOrder(Trace& trace, std::size_t window)
    : trace_(trace), window_(window), values_(trace.attributes().size()) {}

bool TimeOrder::next(Record& record) {
  while (released_ == releasable_) {
    if (at_end_) return false;
    drop_released();
    read_and_sort();
  }
  const Held& held = held_[released_++];
  unpack(held);
  record = {held.line, held.time, held.cost, values_, held.ending};
  last_released_ = held.time;
  return true;
}

void TimeOrder::drop_released() {
  held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(released_));
  released_ = 0;
  spare_text_.clear();
  for (Held& held : held_) {
    const char* start = text_.data() + held.offset;
    const std::size_t size = unpack(held);
    held.offset = spare_text_.size();
    spare_text_.insert(spare_text_.end(), start, start + size);
  }
  text_.swap(spare_text_);
}

void TimeOrder::read_and_sort() {
  const auto kept = static_cast<std::ptrdiff_t>(held_.size());
  const std::size_t max_bytes = 2 * std::max(window_, default_reorder_window) * bytes_per_request;
  Record record;
  while (!at_end_ && held_.size() < 2 * window_ && text_.size() < max_bytes) {
    at_end_ = !trace_.next(record);
    if (!at_end_) hold(record);
  }
  if (at_end_) reject_if_unordered();

  const auto first_new = held_.begin() + kept;
  if (!std::ranges::is_sorted(held_, {}, &Held::time)) {
    // What was kept is sorted, and mostly comes before all that is new.
    const Instant earliest_new = std::ranges::min_element(first_new, held_.end(), {}, &Held::time)->time;
    const auto first_to_move =
        std::ranges::upper_bound(held_.begin(), first_new, earliest_new, {}, &Held::time);
    std::ranges::sort(first_to_move, held_.end(), {}, [](const Held& held) {
      return std::pair{held.time, held.line};
    });
  }
  releasable_ = at_end_ ? held_.size() : (held_.size() + 1) / 2;
}

void TimeOrder::hold(const Record& record) {
  ++requests_;
  if (record.time < last_released_) {
    if (late_++ == 0) first_late_line_ = record.line;
    trace_.skipped().add(record.line, "it is too far out of time order; a larger --reorder takes it in");
    return;
  }
  held_.push_back({record.time, record.line, record.cost, text_.size(), record.ending});
  for (const std::string_view value : record.values) {
    const auto length = static_cast<Length>(value.size());
    const std::size_t start = text_.size();
    text_.resize(start + sizeof length + length, boost::container::default_init);
    std::memcpy(text_.data() + start, &length, sizeof length);
    value.copy(text_.data() + start + sizeof length, length);
  }
}

/// Points values_ at the request's values, and returns how many bytes they are stored in.
std::size_t TimeOrder::unpack(const Held& held) {
  std::size_t offset = held.offset;
  for (std::string_view& value : values_) {
    Length length = 0;
    std::memcpy(&length, text_.data() + offset, sizeof length);
    value = {text_.data() + offset + sizeof length, length};
    offset += sizeof length + length;
  }
  return offset - held.offset;
}

void TimeOrder::reject_if_unordered() const {
  if (late_ * 100 <= requests_) return;
  throw Error(fmt::format(
      "{}: the trace is not in time order: {} of {} requests, the first on line {}, are too far from their "
      "place; sort it oldest first, or have it sorted in memory with --reorder {}",
      trace_.name(), late_, requests_, first_late_line_, requests_));
}

}  // namespace penstock::replay
