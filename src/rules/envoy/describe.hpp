#pragma once

#include <string>

#include "rules/envoy/domains.hpp"

namespace penstock::rules::envoy {

/// What every descriptor does, in plain words.
std::string describe(const Domains& domains);

}  // namespace penstock::rules::envoy
