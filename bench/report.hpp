#pragma once

#include <vector>

#include "rows.hpp"
#include "sample.hpp"

namespace penstock::bench {

/// A row's samples, one for each round. `peer` is empty when the row has none.
struct Samples {
  std::vector<Sample> penstock;
  std::vector<Sample> peer;
};

void print_table_heading();
/// Prints the medians, their ratio, the range of the rounds' own ratios, and whether each target is met.
void print_row(const Row& row, const Samples& samples);

}  // namespace penstock::bench
