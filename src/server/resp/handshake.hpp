// What Redis clients ask of a server before and between their real work.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "server/resp/reader.hpp"
#include "server/resp/writer.hpp"

namespace penstock::server::resp {

/// One connection's settings, and the commands that touch nothing else.
class Handshake {
 public:
  /// The token outlives this.
  explicit Handshake(std::string_view token) : token_(token), admitted_(token.empty()) {}

  /// Appends the reply, unless the command is not one of these and the client may run others.
  [[nodiscard]] bool answer(Words words, std::string& out);

  [[nodiscard]] Version version() const { return version_; }
  [[nodiscard]] std::int64_t database() const { return database_; }
  [[nodiscard]] bool admitted() const { return admitted_; }

 private:
  void hello(Words arguments, std::string& out);
  void select(Words arguments, Writer reply);
  bool authenticate(std::string_view password, Writer reply);

  std::string_view token_;
  bool admitted_;
  Version version_ = Version::resp2;
  std::int64_t database_ = 0;
};

}  // namespace penstock::server::resp
