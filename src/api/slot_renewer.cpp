#include "api/slot_renewer.hpp"

#include <algorithm>
#include <new>
#include <vector>

namespace penstock::api {

class SlotRenewer::Registration {
 public:
  Registration(SlotRenewer& renewer, const Entry& entry) : renewer_(renewer) {
    const std::scoped_lock lock{renewer.mutex_};
    if (!renewer.thread_.joinable()) renewer.thread_ = std::thread{[&renewer] { renewer.serve(); }};
    place_ = renewer.entries_.insert(renewer.entries_.end(), entry);
    if (entry.due >= renewer.wake_at_) return;
    renewer.wake_at_ = entry.due;
    renewer.changed_.notify_one();
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  ~Registration() {
    // The last copy of a ticket gives its slots back, which must not happen under the lock.
    std::list<Entry> ended;
    const std::scoped_lock lock{renewer_.mutex_};
    ended.splice(ended.end(), renewer_.entries_, place_);
  }

 private:
  SlotRenewer& renewer_;
  std::list<Entry>::iterator place_;
};

SlotRenewer::~SlotRenewer() {
  std::unique_lock lock{mutex_};
  stopping_ = true;
  changed_.notify_one();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

std::shared_ptr<void> SlotRenewer::keep(const Ticket& ticket, std::chrono::microseconds interval) {
  return std::make_shared<Registration>(*this,
                                        Entry{ticket, interval, std::chrono::steady_clock::now() + interval});
}

void SlotRenewer::serve() {
  renews_here = true;
  std::unique_lock lock{mutex_};
  while (!stopping_) {
    const Time wake_at = wake_at_;
    if (wake_at == Time::max()) {
      changed_.wait(lock);
    } else if (changed_.wait_until(lock, wake_at) == std::cv_status::timeout) {
      renew_due(lock);
    }
  }
}

void SlotRenewer::renew_due(std::unique_lock<std::mutex>& lock) {
  constexpr std::chrono::milliseconds pause_without_memory{100};
  const Time now = std::chrono::steady_clock::now();
  wake_at_ = Time::max();
  try {
    std::vector<Ticket> due;
    for (Entry& entry : entries_) {
      if (entry.due <= now) {
        due.push_back(entry.ticket);
        entry.due = now + entry.interval;
      }
      wake_at_ = std::min(wake_at_, entry.due);
    }
    lock.unlock();
    // A lease lasts for several intervals, so one renewal that fails does no harm.
    for (const Ticket& ticket : due) static_cast<void>(ticket.renew());
  } catch (const std::bad_alloc&) {
    if (!lock.owns_lock()) lock.lock();
    wake_at_ = std::min(wake_at_, now + pause_without_memory);
  }
  if (!lock.owns_lock()) lock.lock();
}

}  // namespace penstock::api
