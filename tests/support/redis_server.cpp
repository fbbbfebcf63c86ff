#include "support/redis_server.hpp"

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include <cstdlib>
#include <span>
#include <stdexcept>
#include <utility>

namespace penstock::support {
namespace {

void flatten(const redisReply& reply, std::vector<std::string>& leaves) {
  if (reply.type == REDIS_REPLY_ERROR) throw std::runtime_error(reply.str);
  if (reply.type == REDIS_REPLY_INTEGER) leaves.push_back(std::to_string(reply.integer));
  if (reply.str != nullptr) leaves.emplace_back(reply.str, reply.len);
  for (const redisReply* element : std::span{reply.element, reply.elements}) flatten(*element, leaves);
}

}  // namespace

RedisServer::RedisServer(std::vector<std::string> arguments) : arguments_(std::move(arguments)) { start(); }

std::string RedisServer::url() const { return fmt::format("redis://127.0.0.1:{}", port_); }

std::vector<std::string> RedisServer::call(const std::vector<std::string>& command) {
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  void* raw = redisCommandArgv(connection_.get(), static_cast<int>(words.size()), words.data(), sizes.data());
  const std::unique_ptr<redisReply, void (*)(void*)> reply{static_cast<redisReply*>(raw), freeReplyObject};
  if (!reply) throw std::runtime_error(connection_->errstr);
  std::vector<std::string> leaves;
  flatten(*reply, leaves);
  return leaves;
}

std::string RedisServer::info(std::string_view name) {
  const std::string text = call({"INFO", "ALL"}).at(0);
  const std::size_t line = text.find(fmt::format("\n{}:", name));
  if (line == std::string::npos) return {};
  const std::size_t value = line + name.size() + 2;
  return text.substr(value, text.find('\r', value) - value);
}

std::int64_t RedisServer::calls(std::string_view command) {
  const std::string statistics = info(fmt::format("cmdstat_{}", command));
  return statistics.empty() ? 0 : std::stoll(statistics.substr(statistics.find('=') + 1));
}

void RedisServer::kill() { process_.reset(); }

void RedisServer::start() {
  const char* program = std::getenv("PENSTOCK_TEST_REDIS");
  std::vector<std::string> command{program != nullptr ? program : "redis-server"};
  command.insert(command.end(), {"--bind", "127.0.0.1", "--port", std::to_string(port_)});
  command.insert(command.end(), {"--save", "", "--dir", directory_.path().string()});
  command.insert(command.end(), arguments_.begin(), arguments_.end());
  Process& server = process_.emplace(command);

  const auto listening = [&] { return server.out().find("eady to accept connections") != std::string::npos; };
  if (!eventually([&] { return listening() || !server.running(); }) || !listening()) {
    throw std::runtime_error(fmt::format("{} did not start: {}{}", command[0], server.out(), server.err()));
  }
  connection_.reset(redisConnect("127.0.0.1", port_), redisFree);
}

}  // namespace penstock::support
