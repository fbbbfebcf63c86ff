#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/color.h>
#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <penstock/errors.hpp>
#include <string>
#include <thread>

#include "commands.hpp"
#include "engine/log_writer.hpp"
#include "rules/load.hpp"
#include "rules/quantities.hpp"
#include "server/server.hpp"
#include "token_file.hpp"

namespace penstock::cli {
namespace {

struct Flags {
  std::string rules;
  std::string store_timeout = "100ms";
  std::string token_file;
  std::string admin_token_file;
  bool merge_domains = false;
  bool redis_given = false;
  Options options;
  /// Half the cores, as Redis or the callers are usually on the other half.
  server::Settings settings{.threads = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U)};
};

std::shared_ptr<const rules::Rulebook> load_rules(const Flags& flags) {
  if (!flags.rules.empty()) return rules::parse(rules::read_source(flags.rules, flags.merge_domains));
  // CL.THROTTLE brings its own numbers.
  if (flags.settings.resp.empty()) throw CLI::RequiredError("--rules");
  return std::make_shared<const rules::Rulebook>(rules::envoy::Domains{}, rules::Source{});
}

std::string log_line(LogLevel level, std::string_view message) {
  static const bool is_terminal = ::isatty(STDERR_FILENO) != 0;
  const bool is_error = level == LogLevel::error;
  const fmt::text_style colour = fmt::fg(is_error ? fmt::terminal_color::red : fmt::terminal_color::green);
  const absl::Time now = absl::FromChrono(std::chrono::system_clock::now());
  return fmt::format("{} {} {}\n", absl::FormatTime("%Y-%m-%dT%H:%M:%E3S%Ez", now, absl::LocalTimeZone()),
                     fmt::format(is_terminal ? colour : fmt::text_style{}, "{}", is_error ? "error" : "info"),
                     message);
}

void serve(Flags flags) {
  // A peer that goes away must not take the server with it.
  std::signal(SIGPIPE, SIG_IGN);
  flags.options.log = [](LogLevel level, std::string_view message) {
    engine::LogWriter::standard_error().write(log_line, level, message);
  };
  // An unset variable in a deployment would otherwise give each node the whole of every limit.
  if (flags.options.redis.empty() && (flags.redis_given || std::getenv("PENSTOCK_REDIS") != nullptr)) {
    throw Error("--redis or PENSTOCK_REDIS is empty; to count in memory, leave it out");
  }
  try {
    flags.options.store_timeout =
        std::chrono::ceil<std::chrono::milliseconds>(rules::parse_duration(flags.store_timeout));
  } catch (const Error& error) {
    throw Error(fmt::format("--store-timeout: {}", error.what()));
  }
  flags.settings.token = read_token(flags.token_file);
  flags.settings.admin_token = read_token(flags.admin_token_file);
  if (flags.settings.admin == "off") flags.settings.admin.clear();

  engine::Engine engine{load_rules(flags), flags.options};
  server::Server server{engine, flags.settings, flags.options.log};
  flags.options.log(LogLevel::info,
                    flags.options.redis.empty()
                        ? "counting in this process's memory; give --redis to share the limits"
                        : "counting in Redis");
  server.run();
}

void add_redis_access(CLI::App& command, Options& options) {
  const auto add = [&](const char* flag, std::string& value, const char* help) {
    command.add_option(flag, value, help)->group("Access to Redis");
  };
  add("--redis-password", options.redis_password, "Prefer its variable, which other users cannot see");
  add("--redis-password-file", options.redis_password_file, "Holds the password");
  add("--redis-ca-file", options.redis_ca_file, "Trust these certificates, not the system's");
  add("--redis-cert-file", options.redis_cert_file, "A client certificate");
  add("--redis-key-file", options.redis_key_file, "Its key");
  add("--redis-tls-name", options.redis_tls_name, "The name that servers' certificates must be for");
  add("--sentinel-user", options.sentinel_user, "The user for the Sentinels");
  add("--sentinel-password", options.sentinel_password, "The password for the Sentinels");
  add("--sentinel-password-file", options.sentinel_password_file, "Holds that password");
}

}  // namespace

void add_serve(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  server::Settings& settings = flags->settings;
  const auto positive = CLI::Range(std::int64_t{1}, std::int64_t{1'000'000'000'000}).description("");

  CLI::App* command = app.add_subcommand("serve", "Answer checks over HTTP, gRPC and the Redis protocol");
  command->add_option("--rules", flags->rules,
                      "The rules file, or a folder in Envoy's format; reloaded when it changes");
  command->add_flag("--merge-domains", flags->merge_domains, "Let several files add to one Envoy domain");
  command->add_option("--redis", flags->options.redis, "Share the limits through this Redis URL");
  add_redis_access(*command, flags->options);
  command->option_defaults()->always_capture_default();
  command->add_option("--http", settings.http, "Where to listen for HTTP");
  settings.admin = server::default_admin_address;
  command->add_option("--admin", settings.admin, "Where to serve the dashboard, metrics and ctl, or off");
  command->add_option("--grpc", settings.grpc, "Where to serve Envoy's rate limit service");
  command->add_option("--resp", settings.resp, "Where to serve the Redis protocol");
  command->add_option("--threads", settings.threads, "Event loops")->check(CLI::Range(1, 256));
  command->add_option("--prefix", flags->options.prefix, "Begins every Redis key");
  command->add_option("--store-timeout", flags->store_timeout, "How long Redis may stay silent");
  command
      ->add_option("--expected-nodes", flags->options.expected_nodes,
                   "Share limits among this many if Redis is away before they are counted")
      ->check(CLI::Range(std::int64_t{1}, rules::max_nodes));
  command->add_option("--max-keys", flags->options.max_keys, "The most keys to hold in memory")
      ->check(positive);
  command->add_option("--max-connections", settings.max_connections, "The most open connections")
      ->check(positive);
  command->add_option("--max-held", settings.max_held, "The most answers held at once")->check(positive);
  command->option_defaults()->always_capture_default(false);
  auto* token = command->add_option("--token-file", flags->token_file, "Require the token in this file");
  command->add_option("--admin-token-file", flags->admin_token_file,
                      "Require this one on the admin listener");
  command->add_flag("--no-auth", settings.no_auth, "Listen beyond loopback without a token")->excludes(token);
  command->add_option("--allow-host", settings.allowed_hosts, "A name that callers without a token may use")
      ->delimiter(',');

  for (CLI::Option* option : command->get_options()) {
    if (option == command->get_help_ptr()) continue;
    std::string variable = "PENSTOCK_" + absl::AsciiStrToUpper(option->get_single_name());
    std::ranges::replace(variable, '-', '_');
    option->envname(variable);
  }
  command->callback([flags, command] {
    flags->redis_given = command->count("--redis") > 0;
    flags->settings.admin_optional = command->count("--admin") == 0;
    serve(*flags);
  });
}

}  // namespace penstock::cli
