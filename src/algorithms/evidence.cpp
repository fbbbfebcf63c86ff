#include "algorithms/evidence.hpp"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>

namespace penstock::algorithms {
namespace {

constexpr Micros fifth = Tally::second / Tally::fifths;

bool significant(Counts counts, Share threshold, double significance) {
  if (!counts.reach(threshold)) return false;
  // The chance of this many failures or more.
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return boost::math::ibeta(static_cast<double>(counts.failures),
                            static_cast<double>(counts.calls - counts.failures + 1), threshold.fraction(),
                            InDoubles{}) <= significance;
}

/// At the start of an outage every window is still mostly successes, so the window alone cannot tell.
bool healthy(const Evidence& others, const Standard& standard) {
  return others.nodes >= 2 && others.window.calls >= standard.min_calls &&
         !others.window.reach(standard.threshold) && !outage(others, standard) &&
         !(standard.significance &&
           significant(others.last_second(), standard.threshold, *standard.significance));
}

}  // namespace

Evidence Evidence::of(const Tally& tally, Instant now, Micros window_span) {
  Evidence evidence{.window = tally.window.total(now, window_span),
                    .streak = tally.streak,
                    .last_success = tally.last_success};
  evidence.nodes = evidence.window.calls > 0 ? 1 : 0;
  for (const SlidingCounts::Slice& slice : tally.last_second.slices) {
    if (std::chrono::abs(now - slice.start) >= Tally::second) continue;
    evidence.fifths[std::max(now - slice.start, Micros{0}) / fifth] += slice.counts;
  }
  return evidence;
}

Evidence Evidence::sum(std::span<const Evidence> nodes, const Evidence* except) {
  Evidence sum{.streak = {0, Instant::max(), Instant::min()}, .last_success = Instant::min()};
  for (const Evidence& node : nodes) {
    if (&node == except) continue;
    sum.window += node.window;
    for (std::size_t i = 0; i < sum.fifths.size(); ++i) sum.fifths[i] += node.fifths[i];
    sum.last_success = std::max(sum.last_success, node.last_success);
    sum.nodes += node.nodes;
  }
  for (const Evidence& node : nodes) {
    if (&node == except || node.streak.failures == 0 || node.streak.first < sum.last_success) continue;
    sum.streak = {sum.streak.failures + node.streak.failures, std::min(sum.streak.first, node.streak.first),
                  std::max(sum.streak.last, node.streak.last)};
  }
  return sum;
}

Counts Evidence::last_second() const {
  Counts sum;
  for (const Counts& part : fifths) sum += part;
  return sum;
}

std::optional<Grounds> outage(const Evidence& evidence, const Standard& standard) {
  const auto fails = [&](Counts counts, double strictness) {
    return counts.calls >= standard.min_calls &&
           (standard.significance
                ? significant(counts, standard.threshold, *standard.significance / strictness)
                : counts.reach(standard.threshold));
  };
  if (fails(evidence.window, 1)) return Grounds{Cause::window, evidence.window};
  if (!standard.significance) return std::nullopt;

  const auto is_bad = [&](const Counts& part) { return part.reach(standard.threshold); };
  if (std::ranges::all_of(evidence.fifths, is_bad) && fails(evidence.last_second(), 10)) {
    return Grounds{Cause::last_second, evidence.last_second()};
  }
  const Streak& streak = evidence.streak;
  if (streak.failures >= standard.min_calls && streak.last - streak.first > Tally::second) {
    return Grounds{Cause::streak, {streak.failures, streak.failures}};
  }
  return std::nullopt;
}

std::optional<Finding> fleet_outage(std::span<const Evidence> nodes, const Standard& standard) {
  const auto alone_to_blame = [&](const Evidence& node) {
    return node.window.failures > 0 && healthy(Evidence::sum(nodes, &node), standard);
  };
  if (const std::optional<Grounds> own = outage(nodes.front(), standard);
      own && alone_to_blame(nodes.front())) {
    return Finding{*own, true};
  }
  const std::optional<Grounds> grounds = outage(Evidence::sum(nodes), standard);
  if (!grounds || std::ranges::any_of(nodes, alone_to_blame)) return std::nullopt;
  return Finding{*grounds};
}

}  // namespace penstock::algorithms
