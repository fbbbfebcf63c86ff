// What a node refuses or degrades for a reason of its own, as opposed to a rule's.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <penstock/options.hpp>
#include <string_view>
#include <utility>

namespace penstock::store {

enum class Incident : std::uint8_t {
  overload,
  missing_attribute,
  keys_full,
  outage_records_full,
  circuits_full,
  orders_full,
  connections_full,
  held_answers_full,
  buffers_full,
};

/// The `cause` label of each Incident, in the same order.
constexpr std::array<std::string_view, 9> incident_names{
    "overload",    "missing_attribute", "keys_full",         "outage_records_full", "circuits_full",
    "orders_full", "connections_full",  "held_answers_full", "buffers_full"};

/// Counts every incident, and logs each kind at most once in `time_between_lines`. Thread-safe.
class Incidents {
 public:
  static constexpr std::chrono::seconds time_between_lines{10};

  /// With an empty log it only counts.
  explicit Incidents(Log log = {}) : log_(std::move(log)) {}

  /// `describe()` gives the line for the log, which must hold no attribute value. It is called only when a
  /// line is due.
  template <class Describe>
  void note(Incident incident, const Describe& describe) {
    Record& record = records_[static_cast<std::size_t>(incident)];
    const std::uint64_t count = ++record.count;
    if (log_ && claim_line(record)) write_line(incident, count, describe());
  }

  [[nodiscard]] std::uint64_t count(Incident incident) const {
    return records_[static_cast<std::size_t>(incident)].count;
  }

 private:
  struct Record {
    std::atomic<std::uint64_t> count{0};
    std::atomic<std::chrono::steady_clock::time_point> next_line{};
  };

  static bool claim_line(Record& record);
  void write_line(Incident incident, std::uint64_t count, std::string_view description) const;

  Log log_;
  std::array<Record, incident_names.size()> records_;
};

}  // namespace penstock::store
