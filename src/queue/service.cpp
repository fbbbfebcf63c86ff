#include "queue/service.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <penstock/errors.hpp>
#include <set>
#include <thread>
#include <utility>

#include "queue/http/poster.hpp"
#include "queue/intake.hpp"
#include "queue/station.hpp"
#include "text/quote.hpp"

namespace penstock::queue {
namespace {

constexpr std::chrono::milliseconds time_between_ticks{250};
/// What the calls that are under way may hold together, each counting as at least `call_bytes`.
constexpr std::size_t max_pending_bytes = std::size_t{256} << 20U;
constexpr std::size_t call_bytes = 1024;

}  // namespace

class Service::Impl {
 public:
  explicit Impl(engine::Engine& its_engine) : engine(its_engine) {
    if (has_redis()) thread_ = std::jthread{[this] { run(); }};
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() = default;

  void finish() {
    drain(Steady::time_point::max());
    mailbox->post([this] { closing_ = true; });
    if (thread_.joinable()) thread_.join();
    mailbox->close();
  }

  std::uint64_t finish_calls() {
    const std::uint64_t calls = calls_;
    drain(Steady::time_point::max());
    while (pending_bytes_ > 0) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    return calls;
  }

  [[nodiscard]] bool has_redis() const { return engine.fallback() != nullptr; }
  [[nodiscard]] bool on_its_thread() const { return std::this_thread::get_id() == thread_.get_id(); }

  /// Has `start(station, reply)` run on our thread, where `reply` leads to `done`. If that cannot be, `done`
  /// gets `otherwise()`.
  template <class Value, class Start>
  void call(std::size_t bytes, std::function<void(Value)> done, std::remove_cvref_t<Value> (*otherwise)(),
            Start start) {
    if (!has_redis()) {
      done(otherwise());
      return;
    }
    const bool fits = pending_bytes_ <= max_pending_bytes;
    bytes = fits ? bytes + call_bytes : 1;
    pending_bytes_ += bytes;
    ++calls_;
    auto reply = [this, bytes, inner = std::move(done)](Value value) {
      inner(std::forward<Value>(value));
      pending_bytes_ -= bytes;
    };
    try {
      fits ? post_call(std::move(reply), otherwise, std::move(start)) : refuse(std::move(reply), otherwise);
    } catch (...) {
      pending_bytes_ -= bytes;
      throw;
    }
  }

  template <class Value, class Start>
  void ask(const rules::Queue& queue, Heard<Value> done, Start start) {
    call(
        0, std::move(done), +[] { return std::optional<Value>{}; },
        [rule = share(queue), begin = std::move(start)](Station& station, Heard<Value> reply) {
          begin(station, station.shelf(rule), std::move(reply));
        });
  }

  void deliver_all() {
    mailbox->post([this] {
      delivers_all_ = true;
      tick();
    });
  }

  void drain(Steady::time_point deadline) {
    mailbox->post([this, deadline] {
      deadline_ = std::min(deadline_.value_or(deadline), deadline);
      consumers_.clear();
      if (!station_) return;
      station_->stop_all();
      station_->watches().hurry();
    });
  }

  ConsumerId consume(Rule rule, std::size_t concurrency, Handler handler) {
    const ConsumerId id = ++last_consumer_;
    mailbox->post([this, id, waiting = Consumer{std::move(rule), concurrency, std::move(handler)}] {
      consumers_.emplace(id, waiting);
      tick();
    });
    return id;
  }

  void stop(ConsumerId id, std::function<void()> done) {
    post([this, id, stopped = std::move(done)](Station* station) {
      consumers_.erase(id);
      station != nullptr ? station->stop(id, stopped) : stopped();
    });
  }

  engine::Engine& engine;
  boost::asio::io_context loop{1};
  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>(loop);

 private:
  struct Consumer {
    Rule rule;
    std::size_t concurrency;
    Handler handler;
  };

  /// The task gets null if Redis has rejected us.
  template <class Work>
  void post(Work work) {
    mailbox->post([this, task = std::move(work)]() mutable {
      if (station_) {
        task(station_.get());
      } else {
        backlog_.emplace_back(std::move(task));
      }
    });
  }

  template <class Reply, class Otherwise, class Start>
  void post_call(Reply reply, Otherwise otherwise, Start start) {
    post([otherwise, begin = std::move(start), answer = std::move(reply)](Station* station) mutable {
      station != nullptr ? begin(*station, std::move(answer)) : answer(otherwise());
    });
  }

  /// A refusal is posted too, or a callback that tries again would recurse.
  template <class Reply, class Otherwise>
  void refuse(Reply reply, Otherwise otherwise) {
    engine.incidents().note(store::Incident::buffers_full,
                            [] { return "calls on queues are refused, as 256 MiB of them are under way"; });
    mailbox->post([otherwise, answer = std::move(reply)] { answer(otherwise()); });
  }

  void run() {
    tick();
    while (!closing_ || pending_bytes_ > 0 || !backlog_.empty() ||
           (station_ && !station_->idle() && Steady::now() < *deadline_)) {
      if (backlog_.empty()) loop.run_one();
      if (!backlog_.empty()) connect();
      if (station_) station_->tidy();
    }
  }

  /// Connecting runs the loop, so it cannot be done from one of its events.
  void connect() {
    try {
      station_ = std::make_unique<Station>(engine, loop);
    } catch (const Error& error) {
      if (std::exchange(rejection_, error.what()) != error.what())
        engine.log()(LogLevel::error, fmt::format("the queues cannot start: {}", error.what()));
    }
    if (station_ && deadline_) station_->watches().hurry();
    for (const auto& task : std::exchange(backlog_, {})) task(station_.get());
    if (station_) tick();
  }

  void tick() {
    ticker_.set(Steady::now() + time_between_ticks);
    if (deadline_) return;
    for (const auto& queue : engine.rules().queues()) {
      if (delivers_all_ && queue->endpoint && delivered_.insert(queue->name.text).second)
        consumers_.emplace(++last_consumer_, Consumer{share(*queue), 0, {}});
    }
    if (!station_) {
      if (!consumers_.empty()) backlog_.emplace_back([](Station*) {});
      return;
    }
    for (auto& [id, consumer] : std::exchange(consumers_, {})) {
      station_->start(id, consumer.rule,
                      consumer.handler
                          ? make_handover(loop, mailbox, consumer.concurrency, std::move(consumer.handler))
                          : make_poster(loop));
    }
  }

  std::atomic<std::size_t> pending_bytes_{0};
  std::atomic<std::uint64_t> calls_{0};
  std::atomic<ConsumerId> last_consumer_{0};

  // These are our thread's.
  std::unique_ptr<Station> station_;
  std::vector<std::function<void(Station*)>> backlog_;
  /// Those that have yet to start.
  std::map<ConsumerId, Consumer> consumers_;
  std::set<std::string_view> delivered_;
  std::string rejection_;
  bool delivers_all_ = false;
  bool closing_ = false;
  std::optional<Steady::time_point> deadline_;
  redis::Alarm ticker_{loop, [this] { tick(); }};
  std::jthread thread_;
};

Service::Service(engine::Engine& engine) : impl_(std::make_unique<Impl>(engine)) {}

// Not left to the member, which the last callbacks still use.
Service::~Service() { impl_->finish(); }

std::optional<std::string> Service::obstacle(const rules::Queue& queue) const {
  if (impl_->has_redis()) return std::nullopt;
  return fmt::format("queue {} needs Redis, as the memory store would lose its jobs", quote(queue.name.text));
}

void Service::submit(Parcel parcel, SubmissionCallback done) {
  const std::size_t bytes = parcel.job.payload.size();
  impl_->call(bytes, std::move(done), unstored,
              [sent = std::move(parcel)](Station& station, SubmissionCallback reply) mutable {
                Shelf& shelf = station.shelf(sent.rule);
                if (sent.wait.count() > 0)
                  reply = station.watches().after_submission(shelf, sent.wait, std::move(reply));
                take_in(station.desk(), shelf, std::move(sent), std::move(reply));
              });
}

void Service::status(const rules::Queue& queue, std::string_view id, std::chrono::milliseconds wait,
                     Heard<Lookup> done) {
  if (!is_id(id)) {
    done(Lookup{});
    return;
  }
  impl_->ask(queue, std::move(done),
             [job = std::string{id}, wait](Station& station, Shelf& shelf, auto reply) {
               station.watches().add(shelf, job, std::min(wait, max_wait), nullptr, std::move(reply));
             });
}

void Service::counts(const rules::Queue& queue, Heard<Counts> done) {
  impl_->ask(queue, std::move(done),
             [](Station&, Shelf& shelf, auto reply) { shelf.counts(std::move(reply)); });
}

void Service::dead(const rules::Queue& queue, std::int64_t skip, std::int64_t count,
                   Heard<std::vector<DeadJob>> done) {
  if (count < 1) {
    done(std::vector<DeadJob>{});
    return;
  }
  impl_->ask(queue, std::move(done), [skip, count](Station&, Shelf& shelf, auto reply) {
    shelf.dead(std::clamp<std::int64_t>(skip, 0, algorithms::max_count), std::min(count, max_dead_listed),
               std::move(reply));
  });
}

void Service::redrive(const rules::Queue& queue, std::optional<std::string_view> id, Heard<Redriven> done) {
  if (id && !is_id(*id)) {
    done(Redriven{});
    return;
  }
  impl_->ask(queue, std::move(done),
             [job = std::string{id.value_or("")}](Station&, Shelf& shelf, auto reply) {
               shelf.redrive(job, std::move(reply));
             });
}

void Service::deliver_all() { impl_->deliver_all(); }

void Service::drain(Steady::time_point deadline) { impl_->drain(deadline); }

std::uint64_t Service::finish_calls() { return impl_->finish_calls(); }

Service::ConsumerId Service::consume(const rules::Queue& queue, std::size_t concurrency, Handler handler) {
  return impl_->consume(share(queue), concurrency, std::move(handler));
}

void Service::stop(ConsumerId consumer, std::function<void()> done) {
  impl_->stop(consumer, std::move(done));
}

bool Service::on_its_thread() const { return impl_->on_its_thread(); }

}  // namespace penstock::queue
