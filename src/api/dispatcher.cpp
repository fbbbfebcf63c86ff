#include "api/dispatcher.hpp"

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <condition_variable>
#include <mutex>
#include <penstock/errors.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "store/step.hpp"

namespace penstock::api {
namespace {

namespace asio = boost::asio;
using Steady = std::chrono::steady_clock;

/// An idle loop still has to notice a dropped connection and make a new one.
constexpr std::chrono::milliseconds housekeeping_interval{50};
/// Connecting takes several round trips, so while that is under way it looks much more often.
constexpr std::chrono::milliseconds brisk_interval{2};
constexpr int brisk_looks = 10;
/// A blocking caller looks for such events itself, unless the loop ran as lately as this.
constexpr std::chrono::microseconds recently{20};
constexpr std::size_t max_inbox = 65536;
constexpr std::size_t max_held = 100'000;

struct Letter {
  store::Plan plan;
  DecisionCallback done;
};

/// Plans on their way to our thread, and the rules they point into.
struct Inbox {
  void add(const store::Plan& plan, DecisionCallback&& done) {
    if (books.empty() || books.back().get() != &plan.book()) books.push_back(plan.book().shared_from_this());
    letters.push_back({plan, std::move(done)});
  }

  std::vector<Letter> letters;
  std::vector<std::shared_ptr<const rules::Rulebook>> books;
};

}  // namespace

/// One for each thread, as it must outlast a Wait that is being woken.
struct Wait::Sleeper {
  std::mutex mutex;
  std::condition_variable woken;
};

class Dispatcher::Impl {
 public:
  explicit Impl(engine::Engine& engine) : lane_(engine.open_lane(loop_)) {
    if (lane_) start_thread();
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() = default;

  void finish() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    work_.notify_one();
    lock.unlock();
    if (thread_.joinable()) thread_.join();
  }

  std::optional<Decision> submit(const store::Plan& plan, DecisionCallback& done) {
    Wait* wait = Wait::current;
    if (on_our_thread() && wait != nullptr) {
      throw Error("a blocking call cannot be made from a callback; use check_async or report_async");
    }
    if (on_our_thread() || (wait != nullptr && wait->running_ == this)) return lane_->submit(plan, done);

    std::unique_lock lock{mutex_};
    if (wait == nullptr) {
      if (inbox_.letters.size() >= max_inbox) return store::overloaded();
    } else if (runner_ == Runner::nobody && !has_work() && wait->running_ == nullptr) {
      runner_ = Runner::caller;
      wait->running_ = this;
      lock.unlock();
      if (Steady::now() - ran_at_ > recently) loop_.poll();
      return lane_->submit(plan, done);
    } else {
      thread_local Wait::Sleeper sleeper;
      if (wait->sleeper_ == nullptr) wait->sleeper_ = &sleeper;
    }
    inbox_.add(plan, std::move(done));
    announce();
    return std::nullopt;
  }

  /// For the caller that took the loop.
  void run_and_hand_back() {
    while (!lane_->idle()) loop_.run_one();
    ran_at_ = Steady::now();

    const std::scoped_lock lock{mutex_};
    runner_ = Runner::nobody;
    if (has_work()) work_.notify_one();
  }

  [[nodiscard]] bool can_hold() const { return held_ < max_held; }

  void hold(const Decision& decision, std::chrono::milliseconds delay, DecisionCallback&& done) {
    const std::scoped_lock lock{mutex_};
    if (!thread_.joinable()) start_thread();
    ++held_;
    new_holds_.push_back({decision, std::move(done), Steady::now() + delay});
    announce();
  }

 private:
  enum class Runner : std::uint8_t { nobody, caller, our_thread };
  struct Hold {
    Decision decision;
    DecisionCallback done;
    Steady::time_point until;
  };

  static inline thread_local const Impl* running_here = nullptr;

  [[nodiscard]] bool on_our_thread() const { return running_here == this; }
  [[nodiscard]] bool has_work() const { return !inbox_.letters.empty() || !new_holds_.empty(); }

  void start_thread() {
    thread_ = std::thread{[this] { serve(); }};
  }

  /// With the lock held, after adding work.
  void announce() {
    if (announced_.exchange(true)) return;
    if (runner_ == Runner::our_thread) asio::post(loop_, [] {});
    if (runner_ == Runner::nobody) work_.notify_one();
  }

  void serve() {
    running_here = this;
    std::unique_lock lock{mutex_};
    for (int quiet_looks = brisk_looks; !stopping_ || has_work();) {
      if (runner_ != Runner::nobody || !has_work()) {
        work_.wait_for(lock, quiet_looks < brisk_looks ? brisk_interval : housekeeping_interval);
      }
      quiet_looks = std::min(quiet_looks + 1, brisk_looks);
      if (runner_ != Runner::nobody) continue;
      // Callers are running the loop themselves, and taking it would only make the next of them wait.
      if (!has_work() && Steady::now() - ran_at_ < brisk_interval) continue;
      runner_ = Runner::our_thread;
      lock.unlock();
      if (loop_.poll() > 0 && lane_ && !lane_->ready()) quiet_looks = 0;
      for (collect(); held_ > 0 || (lane_ && !lane_->idle()); collect()) loop_.run_one();
      lock.lock();
      runner_ = Runner::nobody;
    }
  }

  void collect() {
    if (!announced_) return;
    std::vector<Hold> holds;
    {
      const std::scoped_lock lock{mutex_};
      announced_ = false;
      std::swap(inbox_, collected_);
      holds.swap(new_holds_);
    }
    for (Letter& letter : collected_.letters) lane_->send(letter.plan, std::move(letter.done));
    collected_.letters.clear();
    collected_.books.clear();
    for (Hold& hold : holds) start(std::move(hold));
  }

  void start(Hold hold) {
    const auto timer = std::make_shared<asio::steady_timer>(loop_, hold.until);
    timer->async_wait([this, timer, hold = std::move(hold)](const boost::system::error_code&) {
      hold.done(hold.decision);
      --held_;
    });
  }

  // These belong to whoever is the runner.
  asio::io_context loop_{1};
  asio::executor_work_guard<asio::io_context::executor_type> never_out_of_work_{loop_.get_executor()};
  std::unique_ptr<store::Lane> lane_;
  Inbox collected_;
  Steady::time_point ran_at_;

  std::mutex mutex_;
  std::condition_variable work_;
  Runner runner_ = Runner::nobody;
  Inbox inbox_;
  std::vector<Hold> new_holds_;
  std::atomic<std::size_t> held_{0};
  std::atomic<bool> announced_{false};
  bool stopping_ = false;
  std::thread thread_;
};

Dispatcher::Dispatcher(engine::Engine& engine) : impl_(std::make_unique<Impl>(engine)) {}

// Not left to the member, which the last callbacks still use.
Dispatcher::~Dispatcher() { impl_->finish(); }

std::optional<Decision> Dispatcher::submit(const store::Plan& plan, DecisionCallback& done) {
  return impl_->submit(plan, done);
}

void Dispatcher::hold(const Decision& decision, std::chrono::milliseconds delay, DecisionCallback&& done) {
  impl_->hold(decision, delay, std::move(done));
}

bool Dispatcher::can_hold() const { return impl_->can_hold(); }

Wait::Wait(std::size_t answers) : outer_(std::exchange(current, this)), missing_(answers) {}

Wait::~Wait() { current = outer_; }

void Wait::arrive() {
  Sleeper* sleeper = sleeper_;
  if (sleeper == nullptr) {
    --missing_;
    return;
  }
  const std::scoped_lock lock{sleeper->mutex};
  if (--missing_ == 0) sleeper->woken.notify_one();
}

void Wait::block() {
  if (running_ != nullptr) running_->run_and_hand_back();
  running_ = nullptr;
  if (sleeper_ == nullptr) return;
  std::unique_lock lock{sleeper_->mutex};
  sleeper_->woken.wait(lock, [this] { return missing_ == 0; });
}

}  // namespace penstock::api
