#include "engine/engine.hpp"

#include <fmt/core.h>

#include <penstock/engine.hpp>
#include <penstock/errors.hpp>
#include <thread>
#include <utility>

#include "api/dispatcher.hpp"
#include "engine/planner.hpp"

namespace penstock {

class api::Core {
 public:
  Core(const std::shared_ptr<const rules::Rulebook>& book, const Options& options)
      : engine(book, options), dispatcher(engine) {}

  Decision decide(const store::Plan& plan) {
    if (const std::optional<Decision> decision = engine.decide_at_once(plan)) return *decision;
    Decision decision;
    dispatcher.decide({&plan, 1}, {&decision, 1});
    return decision;
  }

  engine::Engine engine;
  Dispatcher dispatcher;
};

namespace {

using store::Action;

/// A large batch goes in parts, so that it never meets the bound on waiting decisions by itself.
constexpr std::size_t plans_in_a_part = 4096;

const rules::Policy& find(const rules::Rulebook& book, std::size_t id, std::string_view name) {
  const rules::Policy* policy = book.find(id);
  if (policy == nullptr) throw RequestError(book.unknown(name));
  return *policy;
}

store::Plan plan_for(const rules::Policy& policy, const engine::Request& request) {
  store::Plan plan;
  if (const std::optional<std::string> fault = make_plan(policy, request, plan)) throw RequestError(*fault);
  return plan;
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

}  // namespace

Decision Policy::check(Attributes attributes, CheckOptions options) const {
  const Decision decision = core_->decide(
      plan_for(find(core_->engine.rules(), id_, name_), {Action::take, attributes, options.cost}));
  if (options.hold) std::this_thread::sleep_for(decision.wait);
  return decision;
}

void Policy::check_async(Attributes attributes, DecisionCallback done, CheckOptions options) const {
  if (!done) throw RequestError("check_async needs a callback");
  const rules::Policy& policy = find(core_->engine.rules(), id_, name_);
  const bool hold = options.hold && policy.waits;
  const store::Plan plan =
      plan_for(policy, {Action::take, attributes, options.cost, !hold || core_->dispatcher.can_hold()});
  std::optional<Decision> decision = core_->engine.decide_at_once(plan);
  if (!decision && hold) {
    done = [core = core_, inner = std::move(done)](const Decision& later) mutable {
      deliver(*core, later, std::move(inner), true);
    };
  }
  if (!decision) decision = core_->dispatcher.decide_later(plan, done);
  if (decision) deliver(*core_, *decision, std::move(done), hold);
}

Decision Policy::refund(Attributes attributes, std::int64_t cost) const {
  return core_->decide(plan_for(find(core_->engine.rules(), id_, name_), {Action::refund, attributes, cost}));
}

Decision Policy::charge(Attributes attributes, std::int64_t cost) const {
  return core_->decide(plan_for(find(core_->engine.rules(), id_, name_), {Action::charge, attributes, cost}));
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
  const rules::Rulebook& book = core_->engine.rules();
  std::vector<store::Plan> plans;
  plans.reserve(batch.size());
  for (const Check& item : batch) {
    try {
      if (item.policy.core_ != core_.get()) throw RequestError("its policy belongs to another engine");
      plans.push_back(plan_for(find(book, item.policy.id_, item.policy.name_),
                               {Action::take, item.attributes, item.cost}));
    } catch (const RequestError& error) {
      throw RequestError(fmt::format("check {} of the batch: {}", plans.size(), error.what()));
    }
  }

  // Those that need the store move to the front, and `places` says where their answers belong.
  std::vector<Decision> decisions(plans.size());
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    if (const std::optional<Decision> decision = core_->engine.decide_at_once(plans[i])) {
      decisions[i] = *decision;
      continue;
    }
    if (places.size() < i) plans[places.size()] = std::move(plans[i]);
    places.push_back(i);
  }
  std::vector<Decision> answers(places.size());
  for (std::size_t first = 0; first < places.size(); first += plans_in_a_part) {
    const std::size_t count = std::min(plans_in_a_part, places.size() - first);
    core_->dispatcher.decide(std::span{plans}.subspan(first, count),
                             std::span{answers}.subspan(first, count));
  }
  for (std::size_t i = 0; i < places.size(); ++i) decisions[places[i]] = answers[i];
  return decisions;
}

void Engine::reload(const Rules& rules) { core_->engine.reload(rules.book_); }

}  // namespace penstock
