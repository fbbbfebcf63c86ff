#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "support/redis_server.hpp"

namespace penstock::tests {

/// Runs, word for word, the line of docs/redis.md that begins so. A line that ends in a backslash goes on.
inline void run_from_the_docs(support::RedisServer& server, std::string_view beginning) {
  const std::string page = support::read_file(PENSTOCK_SOURCE_DIR "/docs/redis.md");
  std::istringstream lines{page.substr(page.find("\n" + std::string{beginning}) + 1)};
  std::vector<std::string> command;
  for (std::string word; lines >> word;) {
    if (word == "\\") continue;
    command.push_back(word);
    if (lines.peek() == '\n') break;
  }
  server.call(command);
}

/// Makes the user `penstock`, with the password `PASSWORD`, for rate limits alone.
inline void add_least_user(support::RedisServer& server) {
  run_from_the_docs(server, "ACL SETUSER penstock on");
}

}  // namespace penstock::tests
