#include "machine.hpp"

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/redis_server.hpp"

namespace penstock::bench {
namespace {

/// What lies between `label` and the next of the `ends`.
std::string field(std::string_view text, std::string_view label, std::string_view ends = " \n") {
  const std::size_t at = text.find(label);
  if (text.empty() || at == std::string_view::npos) return "unknown";
  text.remove_prefix(at + label.size());
  return std::string{text.substr(0, text.find_first_of(ends))};
}

std::string output_of(std::vector<std::string> command) {
  const support::Finished finished = support::run(std::move(command));
  return finished.out + finished.err;
}

std::string npm_package(std::string_view name) {
  const std::string manifest =
      support::read_file(fmt::format("{}/node_modules/{}/package.json", PENSTOCK_SOURCE_DIR, name));
  return fmt::format("{} {}", name, field(manifest, R"("version": ")", "\""));
}

}  // namespace

void print_machine() {
  fmt::print("Machine:  {}, {} cores, {}, load {} at the start\n",
             field(support::read_file("/proc/cpuinfo"), "model name\t: ", "\n"),
             field(output_of({"nproc"}), ""), field(output_of({"uname", "-srm"}), "", "\n"),
             field(support::read_file("/proc/loadavg"), ""));
  fmt::print("penstock: {}\n", PENSTOCK_BUILD);
  fmt::print("Others:   Redis {}, nginx {}, wrk {}, Node {}, {}, {}\n",
             support::RedisServer{}.info("redis_version"), field(output_of({"nginx", "-v"}), "nginx/"),
             field(output_of({"wrk", "-v"}), "wrk "), field(output_of({"node", "-v"}), "v"),
             npm_package("rate-limiter-flexible"), npm_package("ioredis"));
}

}  // namespace penstock::bench
