#include "queue/handover.hpp"

#include <map>
#include <utility>

#include "rules/quantities.hpp"

namespace penstock::queue {
namespace {

using redis::Steady;

class Handover final : public Sink {
 public:
  Handover(redis::Loop& loop, std::shared_ptr<Mailbox> mailbox, std::size_t concurrency, Handler handler)
      : mailbox_(std::move(mailbox)),
        concurrency_(concurrency),
        handler_(std::move(handler)),
        alarm_(loop, [this] { expire(); }) {}

  [[nodiscard]] bool posts() const override { return false; }

  [[nodiscard]] std::size_t capacity(const rules::Queue& /*queue*/, std::int64_t /*takers*/) const override {
    return concurrency_ - overdue_;
  }

  void deliver(const rules::Queue& queue, Job job, bool /*has_lapsed*/, AnswerCallback done) override {
    const Key key{Steady::now() + queue.rule.timeout, ++handed_};
    running_.emplace(key, std::move(done));
    timeout_ = queue.rule.timeout;
    if (!alarm_.is_set() || key.first < alarm_at_) alarm_.set(alarm_at_ = key.first);
    handler_(std::move(job), [mailbox = mailbox_, self = std::weak_ptr{self_}, key](Answer answer) {
      mailbox->post([self, key, given = std::move(answer)]() mutable {
        if (const auto alive = self.lock()) (*alive)->finish(key, std::move(given));
      });
    });
  }

 private:
  /// A deadline, made unique.
  using Key = std::pair<Steady::time_point, std::uint64_t>;

  void finish(const Key& key, Answer answer) {
    if (const auto entry = running_.extract(key)) {
      entry.mapped()(std::move(answer));
    } else {
      --overdue_;
      on_room();
    }
  }

  void expire() {
    const Steady::time_point now = Steady::now();
    while (!running_.empty() && running_.begin()->first.first <= now) {
      ++overdue_;
      running_.extract(running_.begin())
          .mapped()({.error = "no answer in " + rules::format_duration(timeout_)});
    }
    if (!running_.empty()) alarm_.set(alarm_at_ = running_.begin()->first.first);
  }

  std::shared_ptr<Mailbox> mailbox_;
  std::size_t concurrency_;
  Handler handler_;
  std::map<Key, AnswerCallback> running_;
  std::uint64_t handed_ = 0;
  std::size_t overdue_ = 0;
  algorithms::Micros timeout_{0};
  redis::Alarm alarm_;
  Steady::time_point alarm_at_;
  /// An overdue job's answer can come after this has gone.
  std::shared_ptr<Handover*> self_ = std::make_shared<Handover*>(this);
};

}  // namespace

std::unique_ptr<Sink> make_handover(redis::Loop& loop, std::shared_ptr<Mailbox> mailbox,
                                    std::size_t concurrency, Handler handler) {
  return std::make_unique<Handover>(loop, std::move(mailbox), concurrency, std::move(handler));
}

}  // namespace penstock::queue
