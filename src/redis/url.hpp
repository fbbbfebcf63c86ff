#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace penstock::redis {

struct Url {
  /// `redis://[[user]:password@]host[:port][/db]` or `unix:///path`. Throws Error, whose message never
  /// repeats any of the text, as that may hold a password.
  static Url parse(std::string_view text);

  /// Where the server is, without the credentials.
  [[nodiscard]] std::string address() const;

  std::string host{};
  std::uint16_t port = 6379;
  std::string socket_path{};  ///< Takes the place of host and port.
  std::string user{};
  std::string password{};
  std::uint16_t database = 0;

  friend bool operator==(const Url&, const Url&) = default;
};

}  // namespace penstock::redis
