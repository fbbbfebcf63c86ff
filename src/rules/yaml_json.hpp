#pragma once

#include <string>

#include "rules/yaml_tree.hpp"

namespace penstock::rules::yaml {

/// Unquoted true and false are booleans, and an unquoted number that JSON could spell the same way stays
/// digit for digit. Any other scalar is a string. Throws Fault.
std::string to_json(const Node& node);

}  // namespace penstock::rules::yaml
