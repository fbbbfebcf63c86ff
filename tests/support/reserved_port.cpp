#include "support/reserved_port.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <random>
#include <stdexcept>

namespace penstock::support {
namespace {

constexpr int span = 10'000;

/// The socket, or -1.
template <class Address>
int bind_to(int family, const Address& address) {
  const int socket = ::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (::bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return socket;
  ::close(socket);
  return -1;
}

bool is_free(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  return ::close(bind_to(AF_INET, address)) == 0;
}

/// An abstract socket's name is a lock that goes with its process, and leaves no file.
int claim(int port) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  fmt::format("penstock-test-port-{}", port).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return bind_to(AF_UNIX, address);
}

}  // namespace

ReservedPort::ReservedPort() {
  std::random_device random;
  for (int attempt = 0; attempt < 100; ++attempt) {
    number_ = static_cast<std::uint16_t>(span + (random() % span));
    claim_ = claim(number_);
    if (claim_ < 0) continue;
    if (is_free(number_) && is_free(number_ + span)) return;
    ::close(claim_);
  }
  throw std::runtime_error("no port is free");
}

ReservedPort::~ReservedPort() { ::close(claim_); }

}  // namespace penstock::support
