#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <exception>
#include <string_view>

#include "commands.hpp"
#include "engine/log_writer.hpp"

int main(int argc, char** argv) {
  try {
    CLI::App app{"Rate limits for a fleet of services, on Redis.", "penstock"};
    app.set_version_flag("--version", "penstock " PENSTOCK_VERSION);
    app.require_subcommand(1);
    penstock::cli::add_serve(app);
    penstock::cli::add_validate(app);
    penstock::cli::add_ctl(app);
    penstock::cli::add_replay(app);
    penstock::cli::add_advise(app);
    penstock::cli::add_demo(app);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    return 0;
  } catch (const std::exception& error) {
    // Through the log's writer, so that the cause comes after what was logged, and cannot block the exit.
    const auto line = [](penstock::LogLevel /*level*/, std::string_view text) {
      return fmt::format("{}\n", text);
    };
    penstock::engine::LogWriter::standard_error().write(line, penstock::LogLevel::error, error.what());
    return 1;
  }
}
