#pragma once

#include "rules/envoy/domains.hpp"
#include "rules/yaml_tree.hpp"

namespace penstock::rules::envoy {

/// Whether a file is meant to be in Envoy's format rather than ours.
bool is_its_format(const yaml::Node& root);

/// Adds one file's domain. Throws yaml::Fault.
void read_domain(const yaml::Node& root, bool merge_domains, Domains& domains);

}  // namespace penstock::rules::envoy
