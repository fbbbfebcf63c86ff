#include "support/redis_server.hpp"

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include <algorithm>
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

std::string RedisServer::url() const {
  return fmt::format("{}://127.0.0.1:{}", speaks_tls() ? "rediss" : "redis", port());
}

bool RedisServer::has(std::string_view argument) const {
  return std::ranges::count(arguments_, argument) > 0;
}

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

void RedisServer::replicate(RedisServer& primary) {
  primary.call({"CONFIG", "SET", "repl-diskless-sync", "no"});
  call({"REPLICAOF", "127.0.0.1", std::to_string(primary.port())});
  if (!eventually([&] { return info("master_link_status") == "up"; })) {
    throw std::runtime_error("the replica did not catch up: " + process().out());
  }
}

void RedisServer::kill() { process_.reset(); }

void RedisServer::start() {
  const char* program = std::getenv("PENSTOCK_TEST_REDIS");
  const bool sentinel = has("--sentinel");
  const std::uint16_t plain_port = speaks_tls() ? plain_port_.number() : port();
  std::vector<std::string> command{program != nullptr ? program : "redis-server"};
  if (sentinel) command.push_back(directory_.write("sentinel.conf", ""));
  command.insert(command.end(), {"--bind", "127.0.0.1", "--port", std::to_string(plain_port)});
  if (speaks_tls()) command.insert(command.end(), {"--tls-port", std::to_string(port())});
  command.insert(command.end(), {"--save", "", "--dir", directory_.path().string()});
  command.insert(command.end(), arguments_.begin(), arguments_.end());
  Process& server = process_.emplace(command);

  const std::string_view sign = sentinel ? "Sentinel ID is" : "eady to accept connections";
  const auto listening = [&] { return server.out().find(sign) != std::string::npos; };
  if (!eventually([&] { return listening() || !server.running(); }) || !listening()) {
    throw std::runtime_error(fmt::format("{} did not start: {}{}", command[0], server.out(), server.err()));
  }
  connection_.reset(redisConnect("127.0.0.1", plain_port), redisFree);
}

}  // namespace penstock::support
