#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sample.hpp"
#include "workload.hpp"

namespace penstock::bench {

/// Starts servers of its own, gives every key state, then measures. Throws if the figures would mislead.
using Trial = Sample (*)(const Workload& workload, Seconds length);

struct Metric {
  std::string_view label;
  double Sample::*figure;
  int decimals;
};

/// A bound on penstock's figure divided by the peer's.
struct Target {
  enum class Bound : std::uint8_t { at_least, at_most, below };

  Bound bound;
  double ratio;
};

struct Line {
  Metric metric;
  std::optional<Target> target{};
};

struct Row {
  std::string_view name;
  std::string_view title;
  Workload workload;
  Trial penstock;
  Trial peer;  ///< Null when penstock is measured alone.
  std::vector<Line> lines;
};

std::vector<Row> all_rows();

}  // namespace penstock::bench
