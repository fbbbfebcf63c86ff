#pragma once

#include <chrono>

namespace penstock::store {

using Steady = std::chrono::steady_clock;

}  // namespace penstock::store
