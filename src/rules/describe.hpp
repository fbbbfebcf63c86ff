#pragma once

#include <string>

#include "rules/rulebook.hpp"

namespace penstock::rules {

/// What every limit and policy does, in plain words.
std::string describe(const Rulebook& book);

}  // namespace penstock::rules
