#include "api/dispatcher.hpp"

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <condition_variable>
#include <mutex>
#include <new>
#include <penstock/errors.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "api/supervised_lane.hpp"
#include "api/wait.hpp"
#include "engine/background_scope.hpp"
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
  DecisionCallback done{};
  Wait* wait = nullptr;
};

/// Plans on their way to our thread, and the rules they point into.
struct Inbox {
  /// Takes `done` unless it throws.
  void add(const store::Plan& plan, DecisionCallback& done, Wait* wait) {
    if (books.empty() || books.back().get() != &plan.book()) books.push_back(plan.book().shared_from_this());
    letters.push_back({.plan = plan, .wait = wait});
    letters.back().done = std::move(done);
  }

  std::vector<Letter> letters;
  std::vector<std::shared_ptr<const rules::Rulebook>> books;
};

}  // namespace

class Dispatcher::Impl final : private Wait::Loop {
 public:
  explicit Impl(engine::Engine& engine) : incidents_(engine.incidents()), lane_(engine, loop_) {
    if (lane_.has_store()) start_thread();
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

  void wait_until_idle() {
    std::unique_lock lock{mutex_};
    idle_.wait(lock, [this] { return runner_ == Runner::nobody && !has_work(); });
  }

  std::optional<Decision> submit(const store::Plan& plan, DecisionCallback& done) {
    Wait* const current = Wait::current();
    const bool background = engine::BackgroundScope::active();
    Wait* const wait = background ? nullptr : current;
    if (running_here == this) {
      if (wait != nullptr)
        throw Error("a blocking call cannot be made from a callback; use check_async or report_async");
      return lane_.submit(plan, done, background ? nullptr : lane_.answering_for());
    }
    if (current != nullptr && current->loop() == this) return lane_.submit(plan, done, wait);

    std::unique_lock lock{mutex_};
    if (wait != nullptr && wait->loop() == nullptr && runner_ == Runner::nobody && !has_mail()) {
      runner_ = Runner::caller;
      wait->take(*this);
      lock.unlock();
      if (Steady::now() - ran_at_ > recently) {
        const Running running{this};
        lane_.poll();
      }
      return lane_.submit(plan, done, wait);
    }
    try {
      if (wait != nullptr || inbox_.letters.size() < max_inbox) {
        add_to_inbox(plan, done, wait);
        return std::nullopt;
      }
      lock.unlock();
      incidents_.note(store::Incident::overload,
                      [] { return "65536 checks are waiting for the engine's thread"; });
    } catch (const std::bad_alloc&) {
      return store::overloaded();
    }
    return store::overloaded();
  }

  [[nodiscard]] bool can_hold() const { return held_ < max_held; }

  void hold(const Decision& decision, std::chrono::milliseconds delay, DecisionCallback&& done) {
    const std::scoped_lock lock{mutex_};
    if (!thread_.joinable()) start_thread();
    announce();
    new_holds_.push_back({decision, std::move(done), Steady::now() + delay});
    ++held_;
  }

 private:
  enum class Runner : std::uint8_t { nobody, caller, our_thread };
  struct Hold {
    Decision decision;
    DecisionCallback done;
    Steady::time_point until;
  };

  /// Marks this thread as being inside the loop, where whatever it submits comes from a callback.
  class Running {
   public:
    explicit Running(const Impl* impl) : outer_(std::exchange(running_here, impl)) {}
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() { running_here = outer_; }

   private:
    const Impl* outer_;
    Wait::Hidden hidden_;
  };

  static inline thread_local const Impl* running_here = nullptr;

  [[nodiscard]] bool has_mail() const { return !inbox_.letters.empty() || !new_holds_.empty(); }
  [[nodiscard]] bool has_work() const { return has_mail() || left_unfinished_; }

  /// The caller leaves plans that it does not wait for, such as its shadow limits', to the next runner.
  void run_and_hand_back(const Wait& wait) noexcept override {
    {
      const Running running{this};
      while (!wait.over() && !lane_.idle()) lane_.run_one();
    }
    ran_at_ = Steady::now();

    const std::scoped_lock lock{mutex_};
    runner_ = Runner::nobody;
    left_unfinished_ = !lane_.idle();
    has_work() ? work_.notify_one() : idle_.notify_all();
  }

  /// With the lock held.
  void add_to_inbox(const store::Plan& plan, DecisionCallback& done, Wait* wait) {
    announce();
    inbox_.add(plan, done, wait);
    if (wait == nullptr) return;
    wait->share();
    wait->add_plan();
  }

  void start_thread() {
    thread_ = std::thread{[this] { serve(); }};
  }

  /// With the lock held, before adding work, so that nothing has been added if it throws.
  void announce() {
    if (announced_.exchange(true)) return;
    if (runner_ == Runner::nobody) work_.notify_one();
    try {
      if (runner_ == Runner::our_thread) asio::post(loop_, [] {});
    } catch (...) {
      announced_ = false;
      throw;
    }
  }

  void serve() {
    const Running running{this};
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
      left_unfinished_ = false;
      lock.unlock();
      if (lane_.poll() && lane_.connecting()) quiet_looks = 0;
      for (collect(); held_ > 0 || !lane_.idle(); collect()) lane_.run_one();
      lock.lock();
      runner_ = Runner::nobody;
      idle_.notify_all();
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
    for (Letter& letter : collected_.letters) send(letter);
    collected_.letters.clear();
    collected_.books.clear();
    for (Hold& hold : holds) start(hold);
  }

  void send(Letter& letter) {
    if (const std::optional<Decision> decision = lane_.submit(letter.plan, letter.done, letter.wait)) {
      lane_.answer(std::move(letter.done), *decision, letter.wait);
    } else if (letter.wait != nullptr) {
      // The lane has counted the plan for itself.
      letter.wait->end_plan();
    }
  }

  void start(Hold& hold) {
    struct Timed {
      asio::steady_timer timer;
      Hold hold{};
    };
    try {
      const auto timed = std::make_shared<Timed>(Timed{asio::steady_timer{loop_, hold.until}});
      timed->timer.async_wait([this, timed](const boost::system::error_code&) { end(timed->hold); });
      timed->hold = std::move(hold);
    } catch (const std::bad_alloc&) {
      // Its turn cannot be waited for, so it must not go ahead.
      hold.decision = store::overloaded();
      end(hold);
    }
  }

  void end(Hold& hold) {
    lane_.answer(std::move(hold.done), hold.decision, nullptr);
    hold.decision = {};
    --held_;
  }

  store::Incidents& incidents_;

  // These belong to whoever is the runner.
  asio::io_context loop_{1};
  asio::executor_work_guard<asio::io_context::executor_type> never_out_of_work_{loop_.get_executor()};
  SupervisedLane lane_;
  Inbox collected_;
  Steady::time_point ran_at_;

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable idle_;
  Runner runner_ = Runner::nobody;
  bool left_unfinished_ = false;  ///< The last caller to run the loop left plans in the lane.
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

void Dispatcher::wait_until_idle() { impl_->wait_until_idle(); }

}  // namespace penstock::api
