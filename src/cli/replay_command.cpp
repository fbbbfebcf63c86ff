#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>
#include <penstock/errors.hpp>
#include <string>
#include <vector>

#include "commands.hpp"
#include "replay/replay.hpp"
#include "replay/report.hpp"
#include "rules/load.hpp"
#include "text/quote.hpp"

namespace penstock::cli {
namespace {

struct Arguments {
  std::string rules;
  replay::Settings settings;
  std::vector<std::string> attributes;
  bool json = false;
};

void run_replay(Arguments& arguments) {
  for (const std::string& pair : arguments.attributes) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals + 1 == pair.size()) {
      throw Error(fmt::format("--attribute takes NAME=COLUMN, such as ip=host, not {}", quote(pair)));
    }
    arguments.settings.column_of_attribute[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  const replay::Result result = replay::run(rules::load(arguments.rules), arguments.settings);
  std::cout << (arguments.json ? replay::json_report(result) : replay::text_report(result)) << std::flush;
  if (!std::cout) throw Error("cannot write the report to standard output");
}

}  // namespace

void add_replay(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  replay::Settings& settings = arguments->settings;
  CLI::App* command =
      app.add_subcommand("replay", "Show what a policy would have done to the requests in a log");
  const auto option = [&](const char* name, const char* kind, auto& value, const char* help) {
    return command->add_option(name, value, help)->type_name(kind);
  };

  option("TRACE", "", settings.trace.path,
         "An access log, JSON lines, CSV or TSV, plain or gzip; - is standard input")
      ->required();
  option("--rules", "PATH", arguments->rules, "The rules file")->required()->envname("PENSTOCK_RULES");
  option("--policy", "NAME", settings.policy, "The policy, limit or breaker that judges every request")
      ->required();
  option("--time", "COLUMN", settings.trace.time_column,
         "The column with the time (default: time or timestamp)");
  option("--time-format", "FORMAT", settings.trace.time_format,
         "For times other than Unix time and ISO 8601, such as '%d/%m/%Y %H:%M:%E*S'");
  option("--cost", "COLUMN", settings.trace.cost_column,
         "The column with the cost (default: cost, else 1 each)");
  option("--attribute", "NAME=COLUMN", arguments->attributes,
         "Take an attribute from a column of another name")
      ->allow_extra_args(false);
  option("--reorder", "COUNT", settings.reorder_window,
         "How many requests a line may be out of its place in time")
      ->check(CLI::Range(std::size_t{1}, replay::max_reorder_window).description(""))
      ->capture_default_str();
  option("--decisions", "FILE", settings.decisions_path, "Write every decision to this CSV file");
  command->add_flag("--json", arguments->json, "Print the report as JSON");
  command->callback([arguments] { run_replay(*arguments); });
}

}  // namespace penstock::cli
