#include "engine/upkeep_thread.hpp"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>
#include <utility>

#include "store/outage/fallback.hpp"

namespace penstock::engine {
namespace {

constexpr std::chrono::seconds max_time_to_settle{5};
constexpr std::chrono::milliseconds time_for_redis_to_return{500};

class Runner final : public UpkeepThread {
 public:
  Runner(Upkeep& upkeep, store::Store& store, Log log)
      : upkeep_(upkeep), store_(store), log_(std::move(log)), lane_(store.open_lane(loop_)) {
    tick();
    while (upkeep_.exchanging()) loop_.run_one();
    thread_ = std::jthread{[this] { loop_.run(); }};
  }
  ~Runner() override {
    loop_.stop();
    thread_.join();
    settle_before_exit();
  }

 private:
  /// What was done without Redis is in this process alone.
  void settle_before_exit() {
    loop_.restart();
    const auto give_up = store::Steady::now() + max_time_to_settle;
    auto last_ready = store::Steady::now();
    for (lane_->settle(); store_.fallback()->has_unsettled(); loop_.run_one()) {
      const auto now = store::Steady::now();
      if (lane_->ready()) last_ready = now;
      if (now < std::min(give_up, last_ready + time_for_redis_to_return)) continue;
      log_(LogLevel::error,
           "stopping while Redis is away, so what this node has admitted, charged and refunded without it is "
           "lost");
      return;
    }
  }

  void tick() {
    upkeep_.begin_round(*lane_);
    timer_.expires_after(Upkeep::time_between_rounds);
    timer_.async_wait([this](const boost::system::error_code& cancelled) {
      if (!cancelled) tick();
    });
  }

  Upkeep& upkeep_;
  store::Store& store_;
  Log log_;
  boost::asio::io_context loop_{1};
  std::unique_ptr<store::Lane> lane_;
  boost::asio::steady_timer timer_{loop_};
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<UpkeepThread> UpkeepThread::start(Upkeep& upkeep, store::Store& store, Log log) {
  return std::make_unique<Runner>(upkeep, store, std::move(log));
}

}  // namespace penstock::engine
