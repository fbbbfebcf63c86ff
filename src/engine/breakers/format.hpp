// What a circuit puts on the board. Both are part of stored format 1, in the fields of engine/fields.hpp.
//
//   record   the breaker's name; epoch, open, since, until, failed probings; the cause, its calls and
//   failures;
//            the adapted threshold in millionths, and when it was adapted
//   note     epoch; the last success; the streak's failures, first and last; then for the window and for the
//            last second, a number of slices and each one's start (less the one before), calls and failures
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "algorithms/breaker.hpp"

namespace penstock::engine {

struct SharedState {
  static std::optional<SharedState> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  std::string_view breaker;
  algorithms::BreakerState state;
};

std::string note_of(std::uint64_t epoch, const algorithms::Tally& tally);
/// Empty if it is from another epoch, or is not a note.
std::optional<algorithms::Tally> tally_in(std::string_view note, std::uint64_t epoch);

}  // namespace penstock::engine
