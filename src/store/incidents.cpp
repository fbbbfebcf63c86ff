#include "store/incidents.hpp"

#include <fmt/core.h>

namespace penstock::store {

bool Incidents::claim_line(Record& record) {
  const auto now = std::chrono::steady_clock::now();
  auto due = record.next_line.load(std::memory_order_relaxed);
  return now >= due && record.next_line.compare_exchange_strong(due, now + time_between_lines);
}

void Incidents::write_line(Incident incident, std::uint64_t count, std::string_view description) const {
  log_(LogLevel::error,
       fmt::format("{}: {} ({} since this node started)",
                   incident_names.at(static_cast<std::size_t>(incident)), description, count));
}

}  // namespace penstock::store
