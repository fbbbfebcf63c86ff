#pragma once

namespace penstock::bench {

/// Prints the hardware, its load, and the version of everything that is measured.
void print_machine();

}  // namespace penstock::bench
