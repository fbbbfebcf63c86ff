#pragma once

#include <chrono>
#include <mutex>
#include <penstock/options.hpp>
#include <string>
#include <string_view>

#include "redis/url.hpp"
#include "store/redis/spent_keys.hpp"
#include "store/store.hpp"

namespace penstock::store {

/// State in Redis. This holds what the lanes share; each lane has its own connection and batches.
class RedisStore final : public Store {
 public:
  struct Settings {
    redis::Url url;
    std::string prefix;
    std::chrono::milliseconds timeout;
    Log log;
    /// Replaces Redis's clock, for tests. Keys expire by the real one, so it must run ahead of that.
    Clock clock{};
  };

  explicit RedisStore(Settings settings);

  std::optional<Decision> try_apply(const Plan& plan) override;
  std::unique_ptr<Lane> open_lane(boost::asio::io_context& loop) override;

  /// The answer while Redis is away. It is not for overload, which must never switch the limits off.
  Decision without_redis(const Demand& demand);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  SpentKeys& spent_keys() { return spent_keys_; }
  /// Logs what is wrong with Redis, or with no `trouble` that all is well, unless that is no news.
  void report(std::string_view trouble);

 private:
  Settings settings_;
  SpentKeys spent_keys_;
  std::mutex report_mutex_;
  std::string reported_;
  std::string last_trouble_;
  Steady::time_point last_trouble_at_;
};

}  // namespace penstock::store
