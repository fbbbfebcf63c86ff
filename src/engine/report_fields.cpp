#include "engine/report_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "algorithms/units.hpp"
#include "text/ascii.hpp"
#include "text/quote.hpp"

namespace penstock::engine {
namespace {

/// In the order of Outcome.
constexpr std::array<std::string_view, 4> outcomes{"success", "failure", "ignore", "throttled"};
constexpr std::string_view outcome_wanted = "outcome must be success, failure, ignore or throttled";

}  // namespace

std::optional<Outcome> parse_outcome(std::string_view word) {
  const auto* found =
      std::ranges::find_if(outcomes, [&](std::string_view known) { return same_words(word, known); });
  if (found == outcomes.end()) return std::nullopt;
  return static_cast<Outcome>(found - outcomes.begin());
}

std::optional<std::chrono::microseconds> parse_milliseconds(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(value) || value < 0) return std::nullopt;
  return algorithms::Micros{
      std::llround(std::min(value * 1000, static_cast<double>(algorithms::max_period.count())))};
}

std::optional<std::string> read_report(Attributes fields, Report& report) {
  report = {};
  std::optional<Outcome> outcome;
  for (const Attribute& field : fields) {
    const std::string_view name = field.name();
    if (std::ranges::count(fields, name, &Attribute::name) > 1)
      return fmt::format("{} is given twice", quote(name));
    if (name == "outcome") {
      outcome = parse_outcome(field.value());
      if (!outcome) return fmt::format("{}, not {}", outcome_wanted, quote(field.value()));
      continue;
    }
    if (name != "latency_ms" && name != "retry_after_ms") {
      return fmt::format("a report takes outcome, latency_ms and retry_after_ms, not {}", quote(name));
    }
    const std::optional<std::chrono::microseconds> time = parse_milliseconds(field.value());
    if (!time) return fmt::format("{} must be a number, 0 or more, not {}", name, quote(field.value()));
    if (name == "latency_ms") {
      report.latency = time;
    } else {
      report.retry_after = std::chrono::ceil<std::chrono::milliseconds>(*time);
    }
  }
  if (!outcome) return std::string{outcome_wanted};
  report.outcome = *outcome;
  return std::nullopt;
}

}  // namespace penstock::engine
