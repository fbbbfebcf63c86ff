#include "closed_loop.hpp"

#include <deque>
#include <future>
#include <utility>

namespace penstock::bench {
namespace {

/// A chain of checks. It moves between threads but is on only one at a time, so it needs no lock.
class Caller {
 public:
  Caller(const Policy& policy, RandomUsers users, const Deadline& deadline)
      : policy_(policy), users_(users), deadline_(&deadline) {}

  /// Checks until an answer has to be waited for. Answers that come at once loop here, and do not recurse.
  void proceed() {
    while (!deadline_->passed()) {
      asking = this;
      policy_.check_async({{"user", users_.next()}}, [this](const Decision& decision) { hear(decision); },
                          {.hold = false});
      if (std::exchange(asking, nullptr) != nullptr) return;
    }
    finished_.set_value(tally_);
  }

  Tally wait() { return result_.get(); }

 private:
  void hear(const Decision& decision) {
    tally_.add(decision);
    if (asking == this) {
      asking = nullptr;
    } else {
      proceed();
    }
  }

  /// The caller that is inside check_async on this thread, and has no answer yet.
  static inline thread_local const Caller* asking = nullptr;

  Policy policy_;
  RandomUsers users_;
  const Deadline* deadline_;
  Tally tally_;
  std::promise<Tally> finished_;
  std::future<Tally> result_ = finished_.get_future();
};

}  // namespace

Tally run_closed_loop(const Policy& policy, const Workload& workload, int in_flight,
                      const Deadline& deadline) {
  std::deque<Caller> callers;
  for (int seed = 0; seed < in_flight; ++seed) {
    callers.emplace_back(policy, RandomUsers(workload, seed), deadline).proceed();
  }
  Tally total;
  for (Caller& caller : callers) total += caller.wait();
  return total;
}

}  // namespace penstock::bench
