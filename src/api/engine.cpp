#include <fmt/core.h>

#include <penstock/engine.hpp>
#include <thread>
#include <utility>

#include "api/core.hpp"
#include "api/shortcut.hpp"
#include "api/wait.hpp"
#include "engine/ticket.hpp"
#include "store/memory/memory_store.hpp"
#include "store/step.hpp"

namespace penstock {
namespace {

using store::Action;

/// A large batch goes in parts, so that it never meets the bound on waiting decisions by itself.
constexpr std::size_t jobs_in_a_part = 4096;

void prepare(api::Core& core, const rules::Policy& policy, const engine::Request& request, engine::Job& job) {
  if (const std::optional<std::string> fault = make_job(core.engine, policy, request, job))
    throw RequestError(*fault);
}

/// For a job that was not decided at once. `decision` has the answer when this thread's Wait is over.
void decide_later(engine::Desk& desk, engine::Job& job, Decision& decision) {
  // This stands if the callback is never reached.
  decision = store::unavailable();
  DecisionCallback done = [&decision](const Decision& later) { decision = later; };
  if (std::optional<Decision> at_once = desk.check_later(job, done)) decision = std::move(*at_once);
}

/// `decisions` matches `jobs`.
void decide_all(engine::Desk& desk, std::span<engine::Job> jobs, std::span<Decision> decisions) {
  api::Wait wait;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (std::optional<Decision> decision = desk.check_at_once(jobs[i])) {
      decisions[i] = std::move(*decision);
    } else {
      decide_later(desk, jobs[i], decisions[i]);
    }
  }
  wait.block();
}

/// A callback that checks again, and is answered at once, would otherwise recurse for as long as that lasts.
class Nesting {
 public:
  Nesting() { ++depth; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth; }

  [[nodiscard]] static bool too_deep() { return depth > 16; }

 private:
  static inline thread_local int depth = 0;
};

void deliver(api::Core& core, const Decision& decision, DecisionCallback&& done, bool hold) {
  const Nesting nesting;
  const std::chrono::milliseconds delay = hold ? decision.wait : std::chrono::milliseconds{0};
  if (delay.count() > 0 || Nesting::too_deep()) {
    core.dispatcher.hold(decision, delay, std::move(done));
  } else {
    done(decision);
  }
}

/// For a check that may not wait for its turn, because too many answers are held.
DecisionCallback noting_refusal(store::Incidents& incidents, DecisionCallback done) {
  return [&incidents, inner = std::move(done)](const Decision& decision) {
    if (decision.reason == Reason::limited) {
      incidents.note(store::Incident::held_answers_full, [] {
        return "checks that would wait for their turn are refused, as 100000 are waiting";
      });
    }
    inner(decision);
  };
}

[[gnu::noinline]] Decision check_and_wait(api::Core& core, const rules::Policy& policy, Attributes attributes,
                                          const CheckOptions& options) {
  Decision decision = core.decide(policy, {Action::take, attributes, options.cost, true, options.attempt});
  if (options.hold) std::this_thread::sleep_for(decision.wait);
  return decision;
}

}  // namespace

Decision api::Core::decide(const rules::Policy& policy, const engine::Request& request) {
  engine::Job job;
  prepare(*this, policy, request, job);
  std::optional<Decision> decision = desk.check_at_once(job);
  if (decision) return std::move(*decision);

  Wait wait;
  decide_later(desk, job, decision.emplace());
  wait.block();
  return std::move(*decision);
}

Decision Policy::check(Attributes attributes, CheckOptions options) const {
  const rules::Policy& policy = core_->find(id_, name_);
  if (core_->memory != nullptr && !core_->engine.orders().any()) {
    const store::Claim claim = api::sole_claim(policy, attributes, options.cost);
    if (claim.limit != nullptr) return core_->memory->apply_to_bucket(Action::take, claim);
  }
  return check_and_wait(*core_, policy, attributes, options);
}

void Policy::check_async(Attributes attributes, DecisionCallback done, CheckOptions options) const {
  if (!done) throw RequestError("check_async needs a callback");
  const rules::Policy& policy = core_->find(id_, name_);
  const bool hold = options.hold && policy.waits;
  const bool can_wait = !hold || core_->dispatcher.can_hold();
  if (!can_wait) done = noting_refusal(core_->engine.incidents(), std::move(done));
  engine::Job job;
  prepare(*core_, policy, {Action::take, attributes, options.cost, can_wait, options.attempt}, job);
  std::optional<Decision> decision = core_->desk.check_at_once(job);
  if (!decision && hold) {
    done = [core = core_, inner = std::move(done)](const Decision& later) mutable {
      deliver(*core, later, std::move(inner), true);
    };
  }
  if (!decision) decision = core_->desk.check_later(job, done);
  if (decision) deliver(*core_, *decision, std::move(done), hold);
}

Decision Policy::refund(Attributes attributes, std::int64_t cost) const {
  return core_->decide(core_->find(id_, name_), {Action::refund, attributes, cost});
}

Decision Policy::charge(Attributes attributes, std::int64_t cost) const {
  return core_->decide(core_->find(id_, name_), {Action::charge, attributes, cost});
}

Engine::Engine(const Rules& rules, const Options& options)
    : core_(std::make_unique<api::Core>(rules.book_, options)) {}

Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

Policy Engine::policy(std::string_view name) const {
  const rules::Rulebook& book = core_->engine.rules();
  const rules::Policy* policy = book.find(name);
  if (policy == nullptr) throw RequestError(book.unknown(name));
  return {*core_, policy->name.text, policy->name.id};
}

std::vector<Decision> Engine::check(std::span<const Check> batch) const {
  // Callbacks that run on this thread can take up newer rules, and the jobs still point into these.
  const std::shared_ptr<const rules::Rulebook> book = core_->engine.rules().shared_from_this();
  std::vector<engine::Job> jobs(batch.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Check& item = batch[i];
    try {
      if (item.policy.core_ != core_.get()) throw RequestError("its policy belongs to another engine");
      const rules::Policy* policy = book->find(item.policy.id_);
      if (policy == nullptr) throw RequestError(book->unknown(item.policy.name_));
      prepare(*core_, *policy, {Action::take, item.attributes, item.cost}, jobs[i]);
    } catch (const RequestError& error) {
      throw RequestError(fmt::format("check {} of the batch: {}", i, error.what()));
    }
  }

  std::vector<Decision> decisions(jobs.size());
  for (std::size_t first = 0; first < jobs.size(); first += jobs_in_a_part) {
    const std::size_t count = std::min(jobs_in_a_part, jobs.size() - first);
    decide_all(core_->desk, std::span{jobs}.subspan(first, count),
               std::span{decisions}.subspan(first, count));
  }
  return decisions;
}

Ticket Engine::ticket(std::string_view text) const {
  std::optional<engine::Stub> stub = engine::Stub::parse(text, core_->engine.rules());
  if (!stub) throw RequestError(std::string{engine::garbled_ticket});
  auto live = std::make_shared<engine::LiveTicket>(core_->desk);
  live->stub = std::move(*stub);
  return Ticket{std::move(live)};
}

void Engine::signal(std::string_view name, double value, std::string_view source) const {
  const auto refusal = core_->engine.adapters().signal(name, source, value);
  if (refusal) throw RequestError(refusal->cause);
}

void Engine::reload(const Rules& rules) { core_->engine.reload(rules.book_); }

}  // namespace penstock
