// A report as text, the same in every protocol and in traces.
#pragma once

#include <optional>
#include <penstock/attributes.hpp>
#include <penstock/ticket.hpp>
#include <string>
#include <string_view>

namespace penstock::engine {

/// In any letter case.
std::optional<Outcome> parse_outcome(std::string_view word);
/// A number of milliseconds that is not negative, and may have a fraction. It is cut down to a year.
std::optional<std::chrono::microseconds> parse_milliseconds(std::string_view text);

/// Fills `report` from `outcome`, `latency_ms` and `retry_after_ms`, or says what is wrong.
[[nodiscard]] std::optional<std::string> read_report(Attributes fields, Report& report);

}  // namespace penstock::engine
