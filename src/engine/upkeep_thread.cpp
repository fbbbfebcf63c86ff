#include "engine/upkeep_thread.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>
#include <utility>

#include "store/outage/fallback.hpp"

namespace penstock::engine {
namespace {

constexpr std::chrono::seconds time_to_settle_charges{10};
/// What a share has admitted soon refills, and is not worth holding up an exit for.
constexpr std::chrono::milliseconds time_to_settle_shares{500};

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
    const store::Fallback& fallback = *store_.fallback();
    const auto give_up =
        store::Steady::now() + (fallback.owes_charges() ? time_to_settle_charges : time_to_settle_shares);
    for (lane_->settle(); fallback.has_unsettled(); loop_.run_one()) {
      if (store::Steady::now() < give_up) continue;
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
