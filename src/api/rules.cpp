#include <penstock/rules.hpp>
#include <utility>

#include "rules/load.hpp"

namespace penstock {

Rules::Rules(const RuleSet& rules) : book_(std::make_shared<const rules::Rulebook>(rules)) {}

Rules::Rules(std::shared_ptr<const rules::Rulebook> book) : book_(std::move(book)) {}

Rules Rules::load(const std::filesystem::path& file) { return Rules{rules::load(file)}; }

Rules Rules::parse(std::string_view yaml) { return Rules{rules::parse({.text = std::string{yaml}})}; }

}  // namespace penstock
