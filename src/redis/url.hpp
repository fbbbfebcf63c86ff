#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "redis/address.hpp"

namespace penstock::redis {

struct Url {
  /// One of these, where CREDENTIALS is `[user]:password@` and `rediss` in place of `redis` means TLS:
  ///
  ///     redis://[CREDENTIALS]host[:port][/db]
  ///     redis+sentinel://[CREDENTIALS]host[:port][,host[:port]]/master-name[/db]
  ///     unix://[CREDENTIALS]/path
  ///
  /// Throws Error, whose message never repeats any of the text, as that may hold a password.
  static Url parse(std::string_view text);

  [[nodiscard]] bool has_sentinels() const { return !master_name.empty(); }
  /// Where it leads, without the credentials.
  [[nodiscard]] std::string place() const;

  std::vector<Address> addresses{};  ///< The one server's, or the Sentinels'.
  std::string master_name{};
  bool tls = false;
  std::string user{};
  std::string password{};
  std::uint16_t database = 0;

  friend bool operator==(const Url&, const Url&) = default;
};

}  // namespace penstock::redis
