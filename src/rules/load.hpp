// Rules files, in our format or Envoy's. Each function throws RulesError, as `file:line: cause`.
#pragma once

#include <filesystem>
#include <memory>

#include "rules/rulebook.hpp"

namespace penstock::rules {

std::shared_ptr<const Rulebook> parse(Source source);
std::shared_ptr<const Rulebook> load(const std::filesystem::path& path);

}  // namespace penstock::rules
