#include "fleet.hpp"

#include <boost/asio/io_context.hpp>
#include <utility>

#include "rules/load.hpp"
#include "store/redis/redis_store.hpp"

namespace penstock::tests {

using namespace std::chrono_literals;

Fleet::Node::Node(Fleet& fleet, Micros clock_error) : loop_(std::make_unique<boost::asio::io_context>()) {
  Options options = fleet.options_;
  options.log = [this](LogLevel /*level*/, std::string_view line) { log.emplace_back(line); };
  options.clock = [&fleet, clock_error] { return fleet.now_ + clock_error; };
  options.on_breaker_change = [this](const BreakerChange& change) { changes.push_back(change); };
  if (fleet.redis_) {
    const store::RedisStore::Settings settings{
        redis::Access{{.redis = fleet.redis_->url(), .store_timeout = options.store_timeout}},
        "penstock",
        options.log,
        [&fleet] { return fleet.now_ + fleet.redis_clock_error_; },
        options.expected_nodes,
        options.max_keys};
    engine_ =
        std::make_unique<engine::Engine>(fleet.book_, options, std::make_unique<store::RedisStore>(settings));
  } else {
    engine_ = std::make_unique<engine::Engine>(fleet.book_, options);
  }
  lane_ = engine_->open_lane(*loop_);
  desk_ = std::make_unique<engine::Desk>(*engine_, lane_.get());
  round();
}

Fleet::Node::~Node() = default;

Decision Fleet::Node::check(std::string_view policy, Attributes attributes, std::int64_t cost,
                            store::Action action) {
  engine::Job job;
  if (const auto fault =
          make_job(*engine_, *engine_->rules().find(policy), {action, attributes, cost}, job)) {
    throw RequestError(*fault);
  }
  std::optional<Decision> decision;
  DecisionCallback done = [&](const Decision& later) { decision = later; };
  decision = desk_->check(job, done);
  await([&] { return decision.has_value(); });
  return *decision;
}

Receipt Fleet::Node::report(const std::string& ticket, const Report& report) {
  std::optional<Receipt> receipt;
  desk_->report(engine::Stub::parse(ticket, engine_->rules()).value(), report,
                [&](const Receipt& answer) { receipt = answer; });
  await([&] { return receipt.has_value(); });
  return *receipt;
}

void Fleet::Node::finish(const Ticket& ticket, const Report& report) {
  ticket.report_async(report);
  await([&] { return !lane_ || lane_->idle(); });
}

TicketStatus Fleet::Node::renew(const std::string& ticket) {
  std::optional<TicketStatus> status;
  desk_->renew(engine::Stub::parse(ticket, engine_->rules()).value(),
               [&](TicketStatus answer) { status = answer; });
  await([&] { return status.has_value(); });
  return *status;
}

bool Fleet::Node::call(std::string_view policy, const Report& report, Attributes attributes) {
  const Decision decision = check(policy, attributes);
  finish(decision.ticket, report);
  return decision.allowed;
}

engine::Orders::Outcome Fleet::Node::change(std::vector<store::Pin> pins, std::size_t most_of_a_kind) {
  std::optional<engine::Orders::Outcome> outcome;
  engine_->orders().change(
      std::move(pins), lane_ ? &lane_->board() : nullptr,
      [&](engine::Orders::Outcome heard) { outcome = heard; }, most_of_a_kind);
  await([&] { return outcome.has_value(); });
  return *outcome;
}

void Fleet::Node::round() {
  if (!lane_) return;
  engine_->upkeep().begin_round(*lane_);
  await([&] { return !engine_->upkeep().exchanging() && lane_->idle(); });
}

void Fleet::Node::await(const std::function<bool()>& done) {
  while (!done()) loop_->run_one();
}

Fleet::Fleet(const std::string& yaml, std::size_t nodes, Options options)
    : book_(rules::parse({.text = yaml})),
      options_(std::move(options)),
      nodes_(std::max<std::size_t>(nodes, 1)) {
  if (nodes != in_memory) redis_.emplace();
  for (std::size_t i = 0; i < nodes_.size(); ++i) replace(i);
}

void Fleet::replace(std::size_t index) {
  const Micros clock_error = redis_ ? 1700ms * (static_cast<int>(index) - 2) : 0ms;
  nodes_.at(index) = std::make_unique<Node>(*this, clock_error);
}

void Fleet::reload(const std::string& yaml) {
  book_ = rules::parse({.text = yaml});
  for (const auto& node : nodes_) node->engine().reload(book_);
}

void Fleet::kill_redis() {
  redis().kill();
  await_redis(false);
}

void Fleet::await_redis(bool answering) {
  for (const auto& node : nodes_) node->await([&] { return node->lane().ready() == answering; });
}

void Fleet::advance(Micros time) {
  const Instant end = now_ + time;
  while (redis_ && next_round_ <= end) {
    now_ = std::exchange(next_round_, next_round_ + engine::Upkeep::time_between_rounds);
    for (const auto& node : nodes_) {
      if (node->stalled_until <= now_) node->round();
    }
  }
  now_ = end;
}

}  // namespace penstock::tests
