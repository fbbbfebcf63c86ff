#pragma once

#include <cstdint>
#include <string>

namespace penstock::redis {

/// From best to worst.
enum class Status : std::uint8_t {
  ready,
  connecting,  ///< Expected to be ready within the timeout, so worth waiting for.
  away,        ///< Silent for the timeout, refusing connections, or unable to serve.
  rejected,    ///< As away, but for a cause that needs an operator, such as credentials or a certificate.
};

constexpr bool is_usable(Status status) { return status <= Status::connecting; }

struct Health {
  Status status = Status::ready;
  std::string cause{};  ///< Empty when ready.
  std::string place{};  ///< The server that it is about.
};

}  // namespace penstock::redis
