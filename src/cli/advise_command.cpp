#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>
#include <penstock/errors.hpp>
#include <string>

#include "commands.hpp"
#include "output.hpp"
#include "replay/advice/advice.hpp"
#include "rules/quantities.hpp"
#include "text/forwarded.hpp"
#include "trace_flags.hpp"

namespace penstock::cli {
namespace {

replay::Advice advise_with_progress(replay::AdviceSettings settings) {
  replay::ProgressBar bar{std::cerr, std::chrono::steady_clock::now()};
  settings.source.trace.progress = shown_on(bar, "Reading");
  settings.fitting = shown_on(bar, "Fitting");
  return replay::advise(settings);
}

void run_advise(const replay::AdviceSettings& settings) {
  const replay::Advice advice = advise_with_progress(settings);
  print_result(replay::rules_file(advice));
  // The file has them too, but whoever saves it does not see it.
  if (isatty(STDOUT_FILENO) != 0) return;
  for (const std::string& doubt : replay::doubts_about(advice)) fmt::print(stderr, "Warning: {}.\n", doubt);
}

}  // namespace

void add_advise(CLI::App& app) {
  const auto settings = std::make_shared<replay::AdviceSettings>();
  CLI::App* command =
      app.add_subcommand("advise", "Write rules that fit the requests in a log or a load test");
  command
      ->add_option("--per", settings->per, "Limit each value of this attribute apart, such as ip; repeatable")
      ->type_name("ATTRIBUTE")
      ->delimiter(',')
      ->allow_extra_args(false);
  const auto set_budget = [settings](const std::string& text) {
    try {
      settings->budget = rules::parse_share(text);
    } catch (const Error& error) {
      throw Error(fmt::format("--refuse: {}", error.what()));
    }
  };
  command
      ->add_option_function<std::string>("--refuse", set_budget, "The share of requests that may be refused")
      ->type_name("SHARE")
      ->default_str("0.1%");
  command
      ->add_option("--ipv6-prefix", settings->ipv6_prefix,
                   "With --per ip, count an IPv6 client by this much of its address")
      ->type_name("BITS")
      ->check(CLI::Range(1, ipv6_bits).description(""))
      ->capture_default_str();
  add_trace_flags(*command, settings->source);
  command->callback([settings] { run_advise(*settings); });
}

}  // namespace penstock::cli
