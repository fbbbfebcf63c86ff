#include "client.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "rules/load.hpp"
#include "support/redis_server.hpp"

namespace penstock::tests {
namespace {

server::Settings on_any_port(server::Settings settings) {
  settings.http = settings.grpc = settings.resp = "127.0.0.1:0";
  return settings;
}

}  // namespace

std::string Response::header(std::string_view name) const {
  const std::size_t line = head.find(fmt::format("\r\n{}: ", name));
  if (line == std::string::npos) return {};
  const std::size_t value = line + name.size() + 4;
  return head.substr(value, head.find('\r', value) - value);
}

Client::Client(std::uint16_t port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const timeval patience{60, 0};
  ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (::connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    throw std::system_error(errno, std::generic_category(), "connect");
  }
}

Client::~Client() { ::close(socket_); }

void Client::send(std::string_view bytes) const { ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

bool Client::read_more() {
  std::array<char, 16384> block{};
  const ssize_t size = ::recv(socket_, block.data(), block.size(), 0);
  if (size < 0 && errno == EAGAIN) throw std::runtime_error("the server neither answered nor closed");
  if (size > 0) unread_.append(block.data(), size);
  return size > 0;
}

std::string Client::read(std::size_t size) {
  while (unread_.size() < size && read_more()) {
  }
  std::string bytes = unread_.substr(0, size);
  unread_.erase(0, size);
  return bytes;
}

std::string Client::read_until(std::string_view end) {
  while (unread_.find(end) == std::string::npos) {
    if (!read_more()) return read_to_end();
  }
  return read(unread_.find(end) + end.size());
}

Response Client::receive() {
  Response response{.head = read_until("\r\n\r\n"), .body = {}};
  if (!response.head.ends_with("\r\n\r\n")) return {};
  const std::size_t size = std::stoul("0" + response.header("Content-Length"));
  response.body = read(size);
  if (response.body.size() < size) return {};
  response.status = std::stoi(response.head.substr(9));
  return response;
}

void Client::start(std::string_view request, std::string_view body, std::string_view headers) const {
  send(fmt::format("{} HTTP/1.1\r\n{}{}Content-Length: {}\r\n\r\n{}", request,
                   headers.starts_with("Host") ? "" : "Host: localhost\r\n", headers, body.size(), body));
}

Response Client::call(std::string_view request, std::string_view body, std::string_view headers) {
  start(request, body, headers);
  return receive();
}

LocalServer::LocalServer(const std::string& yaml, server::Settings settings)
    : engine_(rules::parse({.text = yaml}), {.log = [](LogLevel /*level*/, std::string_view /*message*/) {},
                                             .clock = [this] { return now.load(); }}),
      server_(engine_, on_any_port(std::move(settings)),
              [](LogLevel /*level*/, std::string_view /*message*/) {}),
      thread_([this] { server_.run(); }) {}

void on_both_stores(std::string_view yaml, const std::function<void(const support::PenstockServer&)>& test) {
  const support::Scratch scratch;
  std::vector<std::string> flags{
      "--rules", scratch.write("rules.yaml", yaml), "--grpc", "127.0.0.1:0", "--resp", "127.0.0.1:0"};
  {
    SCOPED_TRACE("in memory");
    test(support::PenstockServer{flags});
  }
  SCOPED_TRACE("on Redis");
  const support::RedisServer redis;
  flags.insert(flags.end(), {"--redis", redis.url(), "--store-timeout", "30s"});
  test(support::PenstockServer{flags});
}

}  // namespace penstock::tests
