#include "server/admin/queues.hpp"

#include <fmt/core.h>

#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <memory>
#include <utility>

#include "rules/queue.hpp"
#include "server/admin/handlers.hpp"
#include "server/admin/json.hpp"
#include "server/admin/office.hpp"
#include "text/quote.hpp"

namespace penstock::server::admin {
namespace {

constexpr std::int64_t dead_jobs_listed = 100;
/// The queues are far more patient with Redis than an operator or a scrape is.
constexpr std::chrono::seconds time_to_count{1};

/// Brings an answer from the queues' thread to the office's.
template <class Value, class Use>
queue::Heard<Value> back_at_the_office(const Call& call, const Use& use) {
  return [mailbox = call.office.context().mailbox, use](std::optional<Value> value) {
    mailbox->post([use, heard = std::move(value)] { use(heard); });
  };
}

const rules::Queue& queue_in(const Call& call) {
  const rules::Queue* queue = call.book->queue(call.name);
  if (queue == nullptr) throw UnknownName(call.book->unknown_queue(call.name));
  if (const auto obstacle = call.office.context().queues.obstacle(*queue)) throw Error(*obstacle);
  if (Attributes{call.attributes}.size() > 0) throw Error("this path takes no query");
  return *queue;
}

Json listing_of(const std::vector<queue::DeadJob>& jobs, const queue::Counts& counts) {
  Json listed = Json::array();
  for (const auto& [id, died, bytes, state] : jobs) {
    listed.push_back({{"id", id},
                      {"died_ms", unix_ms(died)},
                      {"bytes", bytes},
                      {"attempts", state.attempts},
                      {"cause", state.error},
                      {"last_status", state.result ? Json(state.result->status) : Json()}});
  }
  return {{"dead", counts.dead}, {"jobs", listed}};
}

}  // namespace

void count_queues(const Call& call, std::function<void(const QueueCounts&)> done) {
  const auto& queues = call.book->queues();
  if (queues.empty() || !call.office.engine().wellbeing().trouble.empty()) {
    done(QueueCounts(queues.size()));
    return;
  }
  struct Count {
    void finish() {
      if (done) std::exchange(done, nullptr)(all);
    }

    QueueCounts all;
    std::size_t missing;
    std::function<void(const QueueCounts&)> done;
  };
  const auto count =
      std::make_shared<Count>(Count{QueueCounts(queues.size()), queues.size(), std::move(done)});
  for (std::size_t i = 0; i < queues.size(); ++i) {
    const auto hear = [count, i](const std::optional<queue::Counts>& counts) {
      count->all[i] = counts;
      if (--count->missing == 0) count->finish();
    };
    call.office.context().queues.counts(*queues[i], back_at_the_office<queue::Counts>(call, hear));
  }
  // The timer is not part of the count, which the queues' thread may hold for longer than our loop lives.
  const auto timer = std::make_shared<boost::asio::steady_timer>(*call.office.context().loop, time_to_count);
  timer->async_wait(
      [timer, count](const boost::system::error_code& /*never cancelled*/) { count->finish(); });
}

void dead(const Call& call) {
  using Jobs = std::vector<queue::DeadJob>;
  const rules::Queue& queue = queue_in(call);
  queue::Service& service = call.office.context().queues;
  const auto count_all = [call, &service, &queue](const std::optional<Jobs>& jobs) {
    service.counts(
        queue,
        back_at_the_office<queue::Counts>(call, [call, jobs](const std::optional<queue::Counts>& counts) {
          call.respond(jobs && counts ? Reply{document_of(listing_of(*jobs, *counts))}
                                      : Reply{http::overloaded("Redis did not answer")});
        }));
  };
  service.dead(queue, 0, dead_jobs_listed, back_at_the_office<Jobs>(call, count_all));
}

void redrive(const Call& call) {
  const auto answer = [call](const std::optional<queue::Redriven>& redriven) {
    if (!redriven) {
      call.respond(unconfirmed());
      return;
    }
    if (redriven->jobs == 0 && !redriven->full && call.option("job")) {
      call.respond(
          http::Problem{http::Status::not_found,
                        fmt::format("{} has no dead job {}", quote(call.name), quote(*call.option("job")))});
      return;
    }
    engine::Engine& engine = call.office.engine();
    const std::string detail =
        fmt::format("{} of its dead jobs put back, by {}", redriven->jobs, call.caller);
    engine.log()(LogLevel::info, fmt::format("queue {}: {}", quote(call.name), detail));
    engine.journal().add(
        {.time = engine.clock().now(), .rule = call.name, .event = "redrive", .detail = detail});
    call.respond(document_of({{"redriven", redriven->jobs}, {"full", redriven->full}}));
  };
  call.office.context().queues.redrive(queue_in(call), call.option("job"),
                                       back_at_the_office<queue::Redriven>(call, answer));
}

}  // namespace penstock::server::admin
