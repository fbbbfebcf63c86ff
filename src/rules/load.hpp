// Rules files. Each function throws RulesError, as `file:line: cause`.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

#include "rules/rulebook.hpp"

namespace penstock::rules {

constexpr std::size_t max_file_bytes = std::size_t{8} << 20U;

std::string read_file(const std::filesystem::path& file);
std::shared_ptr<const Rulebook> parse(Source source);
std::shared_ptr<const Rulebook> load(const std::filesystem::path& file);

}  // namespace penstock::rules
