#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <penstock/options.hpp>

#include "store/steady.hpp"

namespace penstock::store {

/// How much work one lane may have at one Redis. Were it fixed, enough flooded lanes together would keep
/// Redis from answering any of them in time, and overload would pass for an outage.
///
/// It halves when a call waited in Redis for longer than `patience`, and otherwise grows by `least` in a
/// round trip. The wait is read off Redis's own clock, since a round trip also holds the network's delay and
/// our slowness to read the reply. Work that is on the wire is no load on Redis, so the further away Redis
/// is, the more is allowed, and the faster that grows.
class Throttle {
 public:
  /// In keys or plans. The most for a Redis nearby is four full batches, so that Redis works on one while we
  /// answer another.
  static constexpr std::size_t least = 64;
  static constexpr std::size_t most = 1024;

  explicit Throttle(Steady::duration patience) : patience_(patience) {}

  [[nodiscard]] std::size_t allowance() const { return allowance_; }

  /// A call of this weight left at `sent`, ran at `ran` by Redis's clock, and was heard of at `now`.
  /// Returns how long it waited in Redis.
  Steady::duration hear(std::size_t weight, Steady::time_point sent, Instant ran, Steady::time_point now) {
    const Steady::duration lag = ran.time_since_epoch() - sent.time_since_epoch();
    // No wait is negative or longer than its round trip, which corrects for either clock stepping.
    least_lag_ = std::clamp(least_lag_.value_or(lag), lag - (now - sent), lag);
    const Steady::duration wait = lag - *least_lag_;
    delay_ = std::min(now - sent - wait, delay_.value_or(now - sent) + growth_of_delay);
    if (wait <= patience_) {
      const auto scale = static_cast<std::size_t>(1 + (*delay_ / delay_of_most));
      allowance_ =
          std::min(most * scale, allowance_ + std::max<std::size_t>(1, weight * least * scale / allowance_));
    } else if (sent > halved_at_ && allowance_ == least) {
      // Sending less has not helped, so it is the way to Redis that has become slower.
      least_lag_ = lag;
      delay_ = now - sent;
    } else if (sent > halved_at_) {
      allowance_ = std::max(least, allowance_ / 2);
      halved_at_ = now;
    }
    return wait;
  }

  /// The silence may have been a flood's doing, and all lanes come back at once.
  void hear_silence() { allowance_ = least; }

 private:
  /// About how long Redis takes over `most`.
  static constexpr std::chrono::milliseconds delay_of_most{4};
  /// With each call. One slow read must not pass for a long way.
  static constexpr std::chrono::milliseconds growth_of_delay{1};

  Steady::duration patience_;
  std::size_t allowance_ = most;
  /// From our clock to Redis's, for a call that does not wait.
  std::optional<Steady::duration> least_lag_;
  /// A round trip, less its wait.
  std::optional<Steady::duration> delay_;
  Steady::time_point halved_at_;
};

}  // namespace penstock::store
