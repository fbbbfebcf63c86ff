#pragma once

#include <cstdint>

namespace penstock::support {

/// A loopback port that stays free while its server is down: no other test is given it, and it is below those
/// that the system gives to clients. So is the one 10,000 above it, which a Cluster's node also takes.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  [[nodiscard]] std::uint16_t number() const { return number_; }

 private:
  int claim_ = -1;
  std::uint16_t number_ = 0;
};

}  // namespace penstock::support
