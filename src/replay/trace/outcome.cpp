#include "replay/trace/outcome.hpp"

#include <algorithm>
#include <initializer_list>

#include "engine/report_fields.hpp"
#include "text/ascii.hpp"
#include "text/scan.hpp"

namespace penstock::replay {

std::optional<Outcome> outcome_of_status(std::string_view status) {
  if (status == "0") return Outcome::failure;
  if (status.size() != 3 || !std::ranges::all_of(status, is_digit)) return std::nullopt;
  return status.front() == '5' || status == "000" ? Outcome::failure : Outcome::success;
}

std::optional<Outcome> outcome_in(std::string_view text) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return same_words(text, word); });
  };
  if (const std::optional<Outcome> named = engine::parse_outcome(text)) return named;
  if (is_one_of({"ok", "succeeded"})) return Outcome::success;
  if (is_one_of({"error", "fail", "failed", "timeout"})) return Outcome::failure;
  // A bare 0 could be an exit code or false.
  return text == "0" ? std::nullopt : outcome_of_status(text);
}

}  // namespace penstock::replay
