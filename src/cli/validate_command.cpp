#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "commands.hpp"
#include "rules/describe.hpp"
#include "rules/load.hpp"

namespace penstock::cli {

void add_validate(CLI::App& app) {
  const auto path = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("validate", "Check a rules file and say what it does");
  command->add_option("PATH", *path, "The rules file")->required();
  command->callback([path] { fmt::print("{}The rules are valid.\n", rules::describe(*rules::load(*path))); });
}

}  // namespace penstock::cli
