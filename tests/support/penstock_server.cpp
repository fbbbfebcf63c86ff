#include "support/penstock_server.hpp"

#include <stdexcept>
#include <string_view>
#include <utility>

namespace penstock::support {
namespace {

std::vector<std::string> serve_with(const std::vector<std::string>& flags) {
  std::vector<std::string> command{PENSTOCK_BINARY, "serve", "--http", "127.0.0.1:0"};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

}  // namespace

PenstockServer::PenstockServer(const std::vector<std::string>& flags, std::vector<std::string> environment)
    : process_(serve_with(flags), std::move(environment)) {
  constexpr std::string_view announcement = "listening on http://127.0.0.1:";
  const auto listening = [&] { return process_.err().find(announcement) != std::string::npos; };
  if (!eventually([&] { return listening() || !process_.running(); }) || !listening()) {
    throw std::runtime_error("penstock did not start: " + process_.err());
  }
  const std::string log = process_.err();
  port_ = static_cast<std::uint16_t>(std::stoi(log.substr(log.find(announcement) + announcement.size())));
}

}  // namespace penstock::support
