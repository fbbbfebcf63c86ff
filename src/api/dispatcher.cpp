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

/// Collects the answers for a blocking caller.
class Answers {
 public:
  explicit Answers(std::span<Decision> decisions) : decisions_(decisions), missing_(decisions.size()) {}

  DecisionCallback callback(std::size_t index) {
    return [this, index](const Decision& decision) {
      decisions_[index] = decision;
      if (--missing_ > 0) return;
      // Under the lock, as the waiter destroys this the moment it sees that all is done.
      const std::scoped_lock lock{mutex_};
      done_ = true;
      all_in_.notify_one();
    };
  }

  void wait() {
    std::unique_lock lock{mutex_};
    all_in_.wait(lock, [this] { return done_; });
  }

 private:
  std::span<Decision> decisions_;
  std::size_t missing_;
  std::mutex mutex_;
  std::condition_variable all_in_;
  bool done_ = false;
};

}  // namespace

class Dispatcher::Impl {
 public:
  explicit Impl(engine::Engine& engine) : lane_(engine.open_lane(loop_)) {
    if (lane_) start_thread();
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    work_.notify_one();
    lock.unlock();
    if (thread_.joinable()) thread_.join();
  }

  void decide(std::span<const store::Plan> plans, std::span<Decision> decisions) {
    if (on_our_thread()) throw Error("a blocking call cannot be made from a callback; use check_async");
    Answers answers{decisions};

    std::unique_lock lock{mutex_};
    if (runner_ != Runner::nobody || has_work()) {
      for (std::size_t i = 0; i < plans.size(); ++i) inbox_.add(plans[i], answers.callback(i));
      announce();
      lock.unlock();
      answers.wait();
      return;
    }

    runner_ = Runner::caller;
    lock.unlock();
    if (Steady::now() - ran_at_ > recently) loop_.poll();
    for (std::size_t i = 0; i < plans.size(); ++i) submit(plans[i], answers.callback(i));
    while (!lane_->idle()) loop_.run_one();
    ran_at_ = Steady::now();

    lock.lock();
    runner_ = Runner::nobody;
    if (has_work()) work_.notify_one();
  }

  std::optional<Decision> decide_later(const store::Plan& plan, DecisionCallback& done) {
    if (on_our_thread()) return lane_->submit(plan, done);
    const std::scoped_lock lock{mutex_};
    if (inbox_.letters.size() >= max_inbox) return store::unavailable();
    inbox_.add(plan, std::move(done));
    announce();
    return std::nullopt;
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
    while (!stopping_ || has_work()) {
      if (runner_ != Runner::nobody || !has_work()) work_.wait_for(lock, housekeeping_interval);
      if (runner_ != Runner::nobody) continue;
      runner_ = Runner::our_thread;
      lock.unlock();
      loop_.poll();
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
    for (Letter& letter : collected_.letters) submit(letter.plan, std::move(letter.done));
    collected_.letters.clear();
    collected_.books.clear();
    for (Hold& hold : holds) start(std::move(hold));
  }

  void submit(const store::Plan& plan, DecisionCallback done) {
    if (const std::optional<Decision> decision = lane_->submit(plan, done)) done(*decision);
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

Dispatcher::~Dispatcher() = default;

void Dispatcher::decide(std::span<const store::Plan> plans, std::span<Decision> decisions) {
  impl_->decide(plans, decisions);
}

std::optional<Decision> Dispatcher::decide_later(const store::Plan& plan, DecisionCallback& done) {
  return impl_->decide_later(plan, done);
}

void Dispatcher::hold(const Decision& decision, std::chrono::milliseconds delay, DecisionCallback&& done) {
  impl_->hold(decision, delay, std::move(done));
}

bool Dispatcher::can_hold() const { return impl_->can_hold(); }

}  // namespace penstock::api
