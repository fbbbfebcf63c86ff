#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <memory>
#include <penstock/errors.hpp>

#include "commands.hpp"
#include "ctl/client.hpp"
#include "ctl/views.hpp"
#include "output.hpp"
#include "rules/quantities.hpp"
#include "server/settings.hpp"
#include "text/quote.hpp"
#include "token_file.hpp"

namespace penstock::cli {
namespace {

struct CtlFlags {
  std::string address{server::default_admin_address};
  std::string token_file;
  bool json = false;
  ctl::AdminRequest request;
  std::vector<std::string> words;
};

struct CtlVerb {
  const char* name;
  const char* subject;  ///< Null if it has none.
  const char* help;
  bool changes = true;
  std::vector<std::string> options{};
};

const std::map<std::string, const char*> ctl_option_help{
    {"for", "How long the order holds, such as 10min. Without it, until it is lifted"},
    {"key", "A key's hash, from the log or status, in place of its attributes"},
    {"rate", "Such as 500/s, 0/s or unlimited"},
    {"burst", "By default it follows the rate"},
    {"concurrency", "For a concurrency limit"},
    {"job", "One job's id. Without it, all of them"},
};

/// Each word is an attribute, but for `set`'s rate or concurrency.
void read_words(CtlFlags& flags) {
  ctl::AdminRequest& request = flags.request;
  for (const std::string& word : flags.words) {
    if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      if (request.changes && equals + 1 == word.size())
        throw Error(fmt::format("{} has no value", quote(word)));
      request.query.emplace_back(word.substr(0, equals), word.substr(equals + 1));
      continue;
    }
    std::string& size = request.options[rules::parse_cost(word) ? "concurrency" : "rate"];
    if (request.verb != "set" || !size.empty())
      throw Error(fmt::format("{} is not an attribute; write NAME=VALUE, such as user=42", quote(word)));
    size = word;
  }
}

std::string ask_server(CtlFlags& flags) {
  read_words(flags);
  // A server with no admin token takes its other one.
  if (const char* other = std::getenv("PENSTOCK_TOKEN_FILE"); flags.token_file.empty() && other != nullptr)
    flags.token_file = other;
  return ctl::send(flags.address, read_token(flags.token_file), flags.request);
}

void run_ctl(CtlFlags& flags) {
  std::string answer;
  try {
    answer = ask_server(flags);
  } catch (const Error& error) {
    if (flags.json) print_result(ctl::as_json(error));
    throw;
  }
  print_result(flags.json ? ctl::as_json(answer) : ctl::in_plain_text(flags.request, answer));
}

void add_ctl_verb(CLI::App& parent, const CtlVerb& verb, const std::shared_ptr<CtlFlags>& flags) {
  CLI::App* command = parent.add_subcommand(verb.name, verb.help)->fallthrough();
  const std::string_view subject = verb.subject != nullptr ? verb.subject : "";
  if (!subject.empty()) command->add_option(verb.subject, flags->request.name)->required();
  if (!subject.empty() && subject != "QUEUE")
    command->add_option("ATTRIBUTES", flags->words, "A key, such as user=42");
  // An unset variable in a script must not make an order endless, or for every key.
  const auto not_empty = [](const std::string& value) {
    return std::string{value.empty() ? "it is empty" : ""};
  };
  for (const std::string& option : verb.options)
    command->add_option("--" + option, flags->request.options[option], ctl_option_help.at(option))
        ->check(not_empty);
  command->callback([flags, verb] {
    flags->request.verb = verb.name;
    flags->request.changes = verb.changes;
    run_ctl(*flags);
  });
}

}  // namespace

void add_ctl(CLI::App& app) {
  const auto flags = std::make_shared<CtlFlags>();
  CLI::App* command = app.add_subcommand("ctl", "See and steer a running fleet");
  command->require_subcommand(1);
  command->add_option("--admin", flags->address, "Any node's admin listener")
      ->envname("PENSTOCK_ADMIN")
      ->capture_default_str();
  command->add_option("--admin-token-file", flags->token_file, "Send the token in this file")
      ->envname("PENSTOCK_ADMIN_TOKEN_FILE");
  command->add_flag("--json", flags->json, "Print the API's answer, or the error, as JSON");

  const CtlVerb verbs[] = {
      {"status", nullptr, "Traffic, limits, breakers, queues, nodes and orders", false},
      {"inspect", "NAME", "What a key has left, under a policy, limit or breaker", false},
      {"reset", "NAME", "Give a limit's key its whole allowance back, or close a breaker", true, {"key"}},
      {"ban", "LIMIT", "Refuse a key", true, {"key", "for"}},
      {"unban", "LIMIT", "End a key's ban, whether ordered or earned", true, {"key"}},
      {"set",
       "LIMIT",
       "Change a limit, for every key or one: set site 500/s",
       true,
       {"rate", "burst", "concurrency", "for"}},
      {"unset", "LIMIT", "Go back to the rules", true, {"key"}},
      {"trip", "BREAKER", "Force a breaker open", true, {"key", "for"}},
      {"force-close", "BREAKER", "Force a breaker closed", true, {"key", "for"}},
      {"auto", "BREAKER", "Let a breaker decide for itself again", true, {"key"}},
      {"dead", "QUEUE", "List a queue's dead jobs", false},
      {"redrive", "QUEUE", "Put dead jobs back in their queue", true, {"job"}},
  };
  for (const CtlVerb& verb : verbs) add_ctl_verb(*command, verb, flags);
}

}  // namespace penstock::cli
