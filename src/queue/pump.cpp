#include "queue/pump.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/ticket.hpp"

namespace penstock::queue {
namespace {

using namespace std::chrono_literals;

/// A lease is the timeout, this long to start, and this long to tell Redis how it went.
constexpr Micros time_to_start = 2s;
constexpr Micros time_to_tell = 1s;
/// For what no bell announces: another node's lapsed leases, sleeping lines and retries, and new rules.
constexpr Micros time_between_looks = 1s;
constexpr Micros pause_after_failure = 100ms;
constexpr std::int64_t least_room_for_results = std::int64_t{256} << 20U;

bool has_limits(const rules::Queue& queue) { return !queue.policy->limits.empty(); }

}  // namespace

Pump::Pump(engine::Engine& engine, engine::Desk& desk, Link& link, Shelf& shelf, std::unique_ptr<Sink> sink)
    : engine_(engine),
      desk_(desk),
      link_(link),
      shelf_(shelf),
      sink_(std::move(sink)),
      taker_(sink_->posts() ? random_mark() : Mark{}),
      bell_(link, shelf.bell_key(), [this] {
        rung_ = true;
        if (!busy_) alarm_.set_now();
      }) {
  sink_->on_room = [this] { plan(); };
  alarm_.set_now();
}

void Pump::stop() { stopping_ = true; }

std::size_t Pump::room() const {
  const std::size_t capacity = wanted_ && !stopping_ ? sink_->capacity(*shelf_.rule(), takers_) : 0;
  return capacity - std::min(capacity, flying_);
}

void Pump::plan() {
  if (busy_) return;
  if (failing_) {
    alarm_.set(called_at_ + pause_after_failure);
    return;
  }
  if (!news_.empty() || !started_.empty() || rung_ || (turn_ != Mark{} && wanted_)) {
    alarm_.set_now();
    return;
  }
  const Steady::time_point now = Steady::now();
  Steady::time_point time = called_at_ + time_between_looks;
  if (room() > 0) {
    const Steady::time_point due = std::min(work_at_, std::max(retry_at_, pace_.retries.resume_at()));
    time = std::min(time, std::max(due, pace_.jobs.resume_at()));
    if (time > now && pace_.jobs.at(now) > 0) bell_.listen();
  }
  time > now ? alarm_.set(time) : alarm_.set_now();
}

void Pump::call() {
  if (busy_ || stopped()) return;
  const rules::Queue* current = engine_.rules().queue(shelf_.rule()->name.text);
  if (current != nullptr && current != shelf_.rule().get()) shelf_.follow(share(*current));
  wanted_ = current != nullptr && current->endpoint.has_value() == sink_->posts();
  for (const auto& flight : std::exchange(started_, {})) {
    if (!flight->ended) news_.push_back(flight->news(News::Kind::started));
  }
  called_at_ = Steady::now();
  rung_ = false;
  if (!wanted_ && news_.empty()) {
    plan();
    return;
  }

  const auto last = news_.begin() + static_cast<std::ptrdiff_t>(std::min(news_.size(), Shelf::max_batch));
  news_sent_.assign(std::move_iterator{news_.begin()}, std::move_iterator{last});
  news_.erase(news_.begin(), last);
  // A job that has yet to be put back must not be overtaken.
  const Order order{news_.empty() ? std::min(room(), pace_.jobs.at(called_at_)) : 0,
                    pace_.retries.at(called_at_),
                    random_mark(),
                    shelf_.rule()->rule.timeout + time_to_start + time_to_tell,
                    taker_,
                    news_.empty() ? std::exchange(turn_, {}) : Mark{},
                    has_limits(*shelf_.rule())};
  busy_ = true;
  shelf_.work(news_sent_, order, [this, rule = shelf_.rule(), lease = order.lease](std::optional<Haul> haul) {
    failing_ = !haul;
    if (haul) {
      hear(std::move(*haul), rule, lease);
    } else {
      news_.insert(news_.begin(), std::move_iterator{news_sent_.begin()},
                   std::move_iterator{news_sent_.end()});
      on_over();
    }
  });
}

void Pump::hear(Haul haul, const Rule& rule, const Mark& lease) {
  const Steady::time_point now = Steady::now();
  work_at_ = now + haul.next_work.value_or(time_between_looks);
  retry_at_ = now + haul.next_retry.value_or(time_between_looks);
  takers_ = std::max<std::int64_t>(haul.takers, 1);
  result_bytes_ = haul.result_bytes;
  if (!haul.items.empty() && has_limits(*rule)) turn_ = lease;

  std::vector<std::shared_ptr<Flight>> flights(haul.items.size());
  for (std::size_t i = 0; i < flights.size(); ++i) {
    Flight& flight = *(flights[i] = std::make_shared<Flight>());
    flight.rule = rule;
    flight.item = std::move(haul.items[i]);
    flight.id = flight.item.job.id;
    flight.attempt = flight.item.job.attempt;
    flight.lease = lease;
    flight.start_by = called_at_ + time_to_start;
  }
  clearance_.begin(flights, link_.client().is_cluster());
}

void Pump::on_held_back(News news) {
  if (news.cause == Cause::unfit)
    link_.complain(
        fmt::format("queue {}: jobs are dead because they do not fit its policy; see penstock ctl dead",
                    shelf_.rule()->name.text));
  news_.push_back(std::move(news));
}

void Pump::on_over() {
  busy_ = false;
  plan();
}

void Pump::on_cleared(const std::shared_ptr<Flight>& flight) {
  ++flying_;
  if (flight->decision.wait.count() == 0) {
    start(flight);
    return;
  }
  waiting_.insert(flight);
  flight->alarm.emplace(link_.loop(), [this, its_turn = std::weak_ptr{flight}] {
    start(waiting_.extract(its_turn.lock()).value());
    plan();
  });
  flight->alarm->set(Steady::now() + flight->decision.wait);
}

void Pump::start(const std::shared_ptr<Flight>& flight) {
  flight->alarm.reset();
  if (flight->ticket) {
    flight->alarm.emplace(link_.loop(), [this, &held = *flight] {
      desk_.renew(held.ticket->stub, [](TicketStatus) {});
      keep_renewing(held);
    });
    keep_renewing(*flight);
  }
  started_.push_back(flight);
  sink_->deliver(*flight->rule, std::move(flight->item.job), flight->item.has_lapsed,
                 [this, flight](Answer answer) { end(flight, std::move(answer)); });
}

/// A job may run for longer than its slots' `ticket_ttl`.
void Pump::keep_renewing(Flight& flight) {
  const Micros lease = std::ranges::min(flight.ticket->stub.holds, {}, &engine::Hold::lease).lease;
  flight.alarm->set(Steady::now() + lease / 3);
}

void Pump::end(const std::shared_ptr<Flight>& flight, Answer answer) {
  flight->ended = true;
  flight->alarm.reset();
  const rules::Queue& queue = *flight->rule;
  if (flight->attempt == 1) engine_.retries().add_first_attempt(queue.retrying->name, engine_.clock().now());
  if (queue.endpoint && !answer.result && !answer.crossed) {
    link_.complain(fmt::format("queue {}: a delivery to {} failed: {}", queue.name.text,
                               queue.endpoint->authority, answer.error));
  }
  const Report report = report_of(answer);
  const bool room_for_result = result_bytes_ < std::max(queue.rule.max_bytes, least_room_for_results);
  News news = flight->conclude(std::move(answer), room_for_result);
  const auto tell = [this](News&& told) {
    --flying_;
    news_.push_back(std::move(told));
    pace_.note_end();
    if (news_.size() == 1) plan();
  };
  if (!flight->decision.ticket) {
    tell(std::move(news));
    return;
  }
  // The report comes first, so that the job's slots are free for the next.
  flight->decision.ticket.report_async(
      report, [tell, told = std::move(news)](const Receipt&) mutable { tell(std::move(told)); });
}

}  // namespace penstock::queue
