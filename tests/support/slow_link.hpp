#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace penstock::support {

/// A network between a test and a Redis on loopback, which can be slow or can lose replies.
class SlowLink {
 public:
  explicit SlowLink(std::uint16_t redis_port);
  SlowLink(const SlowLink&) = delete;
  SlowLink& operator=(const SlowLink&) = delete;
  ~SlowLink();

  [[nodiscard]] std::string url() const;
  /// Half is added each way.
  void set_round_trip(std::chrono::milliseconds time);
  /// While this is on, a connection is cut as soon as Redis says anything on it.
  void cut_at_replies(bool on);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace penstock::support
