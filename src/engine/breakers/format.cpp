#include "engine/breakers/format.hpp"

#include <utility>

#include "engine/fields.hpp"

namespace penstock::engine {
namespace {

using algorithms::Counts;
using algorithms::SlidingCounts;

/// Small enough that any fleet's can be added up.
constexpr std::int64_t max_calls = std::int64_t{1} << 40U;
/// A shorter window after a reload leaves slices of both lengths for a while.
constexpr std::int64_t max_slices = 512;

void write(FieldWriter& out, Counts counts) {
  out.number(counts.calls);
  out.number(counts.failures);
}

Counts read_counts(FieldReader& in) {
  const std::int64_t calls = in.number(max_calls);
  return {calls, in.number(calls)};
}

void write(FieldWriter& out, const SlidingCounts& counts) {
  out.bits(counts.slices.size());
  Instant before{};
  for (const SlidingCounts::Slice& slice : counts.slices) {
    out.number((slice.start - std::exchange(before, slice.start)).count());
    write(out, slice.counts);
  }
}

SlidingCounts read_slices(FieldReader& in) {
  SlidingCounts counts;
  Instant start{};
  for (std::int64_t left = in.number(max_slices); left > 0; --left) {
    start += algorithms::Micros{in.number()};
    counts.slices.push_back({start, read_counts(in)});
  }
  return counts;
}

}  // namespace

std::string SharedState::text() const {
  FieldWriter out;
  out.text(breaker);
  out.bits(state.epoch);
  out.number(state.open ? 1 : 0);
  out.time(state.since);
  out.time(state.until);
  out.number(state.failed_probings);
  out.number(static_cast<std::int64_t>(state.grounds.cause));
  write(out, state.grounds.counts);
  out.number(state.threshold.millionths);
  out.time(state.adapted);
  return std::move(out.bytes);
}

std::optional<SharedState> SharedState::parse(std::string_view text) {
  FieldReader in{text};
  SharedState shared{in.text(), {in.bits(), in.flag(), in.time(), in.time(), in.number()}};
  // A later release may know of more causes.
  shared.state.grounds = {static_cast<algorithms::Cause>(in.number(UINT8_MAX)), read_counts(in)};
  shared.state.threshold = {in.number(algorithms::Share::whole)};
  shared.state.adapted = in.time();
  return in.intact() ? std::optional{shared} : std::nullopt;
}

std::string note_of(std::uint64_t epoch, const algorithms::Tally& tally) {
  FieldWriter out;
  out.bits(epoch);
  out.time(tally.last_success);
  out.number(tally.streak.failures);
  out.time(tally.streak.first);
  out.time(tally.streak.last);
  write(out, tally.window);
  write(out, tally.last_second);
  return std::move(out.bytes);
}

std::optional<algorithms::Tally> tally_in(std::string_view note, std::uint64_t epoch) {
  FieldReader in{note};
  if (in.bits() != epoch) return std::nullopt;
  algorithms::Tally tally{.last_success = in.time()};
  tally.streak = {in.number(max_calls), in.time(), in.time()};
  tally.window = read_slices(in);
  tally.last_second = read_slices(in);
  return in.intact() ? std::optional{std::move(tally)} : std::nullopt;
}

}  // namespace penstock::engine
