#pragma once

#include <mutex>
#include <penstock/options.hpp>
#include <set>
#include <string>
#include <string_view>

#include "redis/access.hpp"
#include "redis/status.hpp"
#include "store/outage/fallback.hpp"
#include "store/redis/spent_keys.hpp"
#include "store/redis/stock.hpp"
#include "store/redis/task.hpp"
#include "store/store.hpp"

namespace penstock::store {

/// State in Redis. This holds what the lanes share; each lane has its own connections and batches.
class RedisStore final : public Store {
 public:
  struct Settings {
    redis::Access access;
    std::string prefix;
    Log log;
    /// Replaces Redis's clock, for tests. Keys expire by the real one, so it must run ahead of that.
    Clock clock{};
    std::int64_t expected_nodes = 1;
    std::size_t max_keys = Options{}.max_keys;
  };

  explicit RedisStore(Settings settings);

  Fallback* fallback() override { return &fallback_; }
  std::optional<Decision> try_apply(const Plan& plan) override;
  std::unique_ptr<Lane> open_lane(boost::asio::io_context& loop) override;
  [[nodiscard]] Wellbeing wellbeing() const override;

  /// The answer while Redis is away. It is not for a check in overload, which must never switch the limits
  /// off.
  Decision without_redis(const Task& task, Fallback::Progress progress = Fallback::Progress::unsent);
  /// The answer in overload, which it counts as an incident.
  Decision refuse_as_overload(std::string_view cause);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  SpentKeys& spent_keys() { return spent_keys_; }
  Stock& stock() { return stock_; }
  /// Each logs, unless that is no news.
  void report(const redis::Health& health);
  void warn_of_eviction(const redis::Address& server, std::string_view policy);
  void warn(const std::string& warning);

 private:
  Settings settings_;
  SpentKeys spent_keys_;
  Stock stock_;
  Fallback fallback_;
  mutable std::mutex report_mutex_;
  std::string trouble_;
  Steady::time_point trouble_since_;
  Steady::duration time_away_{0};
  std::string reported_;
  std::string last_trouble_;
  Steady::time_point last_trouble_at_;
  std::set<std::string> warnings_;
};

}  // namespace penstock::store
