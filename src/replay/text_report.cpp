#include <fmt/core.h>

#include <algorithm>

#include "replay/report.hpp"
#include "replay/trace/timestamp.hpp"
#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::replay {
namespace {

/// Never shows 0% for some, or 100% for not all.
std::string share(std::int64_t part, std::int64_t whole) {
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  if (part > 0 && percent < 0.1) return "<0.1%";
  if (part < whole && percent > 99.9) return ">99.9%";
  return fmt::format("{:.1f}%", percent);
}

std::string to_the_second(Instant time) {
  return format_time(std::chrono::floor<std::chrono::seconds>(time));
}

std::string totals(const Result& result) {
  const Tally& tally = result.tally;
  std::string text = fmt::format("Policy {}, from {} to {} ({})\n", result.policy, to_the_second(tally.first),
                                 to_the_second(tally.last), result.format);
  text += fmt::format("{:>10}  requests\n", tally.requests());
  text += fmt::format("{:>10}  allowed ({})", tally.allowed, share(tally.allowed, tally.requests()));
  if (tally.delayed > 0) {
    text += fmt::format(", {} after a wait of up to {}", tally.delayed,
                        rules::format_duration(tally.longest_wait));
  }
  text += fmt::format("\n{:>10}  refused ({})\n", tally.refused, share(tally.refused, tally.requests()));
  if (result.skipped.count() > 0) text += fmt::format("{:>10}  skipped\n", result.skipped.count());
  return text;
}

std::string by_what(const Tally& tally) {
  std::string text = "\nRefused by\n";
  for (const Tally::Refuser& refuser : tally.refusers) {
    text += fmt::format("{:>10}  {} ({})\n", refuser.refused, refuser.limit, to_string(refuser.reason));
  }
  return text;
}

std::string who(const RefusedKeys& keys) {
  if (keys.size() == 0 && keys.exact()) return {};
  std::string text = "\nWho was refused";
  if (!keys.exact()) {
    text += fmt::format(" most (approximate: over {} keys were refused)", RefusedKeys::capacity);
  } else if (keys.size() > keys_in_a_report) {
    text += fmt::format(" most ({} of {} keys)", keys_in_a_report, keys.size());
  }
  text += '\n';
  for (const RefusedKey& key : keys.top(keys_in_a_report)) {
    const std::string range = key.at_most > key.at_least ? fmt::format(" to {}", key.at_most) : "";
    text += fmt::format("{:>10}  ", std::to_string(key.at_least) + range);
    for (std::size_t i = 0; i < key.values.size(); ++i) {
      text += fmt::format("{}={} ", key.limit->per[i], quote(key.values[i]));
    }
    text += fmt::format("by {}, {} to {}\n", key.limit->name.text, to_the_second(key.first),
                        to_the_second(key.last));
  }
  return text;
}

std::string when(const Timeline& timeline) {
  constexpr std::int64_t longest_bar = 30;
  const std::int64_t most = std::ranges::max(timeline.periods(), {}, &Timeline::Period::refused).refused;
  std::string text = fmt::format("\nWhen, in periods of {}\n", rules::format_duration(timeline.width()));
  for (const Timeline::Period& period : timeline.periods()) {
    if (period.refused == 0) continue;
    const std::string bar((period.refused * longest_bar + most - 1) / most, '#');
    text += fmt::format("{:>10}  of {:<9} {}  {}\n", period.refused, period.requests,
                        format_time(period.start), bar);
  }
  return text;
}

std::string openings(const Tally& tally) {
  std::string text = fmt::format("\nThe breaker opened {} time{}\n", tally.breaker_openings,
                                 tally.breaker_openings == 1 ? "" : "s");
  for (const auto& [time, change] : tally.first_openings) {
    text += fmt::format("{:12}{}  ", "", format_time(time));
    for (const std::string& value : change.values) text += quote(value) + "  ";
    text += change.reason + '\n';
  }
  const std::int64_t more = tally.breaker_openings - std::ssize(tally.first_openings);
  return more > 0 ? text + fmt::format("{:12}and {} more\n", "", more) : text;
}

std::string skipped_lines(const SkippedLines& skipped) {
  std::string text = "\nSkipped\n";
  for (const SkippedLines::Cause& cause : skipped.causes()) {
    text += fmt::format("{:>10}  {}\n", cause.count, cause.why);
    for (const SkippedLines::Example& example : cause.examples)
      text += fmt::format("{:14}{}\n", "", describe(example));
    const std::int64_t more = cause.count - std::ssize(cause.examples);
    if (more > 0) text += fmt::format("{:14}and {} more\n", "", more);
  }
  return text;
}

}  // namespace

std::string text_report(const Result& result) {
  const Tally& tally = result.tally;
  std::string text = totals(result);
  if (tally.refused > 0) text += by_what(tally) + who(tally.keys) + when(tally.timeline);
  if (tally.breaker_openings > 0) text += openings(tally);
  if (result.skipped.count() > 0) text += skipped_lines(result.skipped);
  for (const std::string& warning : result.warnings) text += fmt::format("\nWarning: {}.\n", warning);
  return text;
}

}  // namespace penstock::replay
