#include "engine/adapt/adapters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "algorithms/tally.hpp"
#include "engine/adapt/adapter.hpp"
#include "engine/adapt/machine_watch.hpp"
#include "engine/chance.hpp"
#include "engine/planner.hpp"
#include "engine/upkeep.hpp"
#include "rules/adapt.hpp"
#include "text/quote.hpp"

namespace penstock::engine {
namespace {

using algorithms::Micros;

constexpr std::size_t max_source_bytes = 256;

std::atomic<std::uint64_t> last_generation{0};

bool is_of_the_machine(std::string_view signal) {
  return signal == rules::cpu_signal || signal == rules::memory_signal;
}

}  // namespace

/// What a thread remembers of a limit, so that a request takes no lock unless some size has changed.
struct Adapters::Glimpse {
  std::uint64_t generation = 0;
  std::size_t name_id = 0;
  std::optional<std::uint64_t> signature_id;  ///< Empty if no such limit adapts.
  rules::Size size;
  std::shared_ptr<Totals> totals;  ///< Null unless it learns.
};

struct Adapters::State {
  Adapter* find(const rules::KeyId& topic) {
    const auto found = by_topic.find(topic);
    return found != by_topic.end() ? found->second : nullptr;
  }

  std::map<std::string_view, Adapter> adapters;
  absl::flat_hash_map<rules::KeyId, Adapter*> by_topic;
  /// Where the last round ran out of room.
  std::string_view next_to_post;
  /// What this node has heard of each signal that the rules follow.
  Signals signals;

  std::uint64_t machine_source = 0;
  std::set<std::string_view> unreadable;
  std::unique_ptr<MachineWatch> watch;
  std::vector<std::pair<LogLevel, std::string>> unlogged;
};

/// Holds the mutex, and writes the log only after releasing it, so that a slow log holds up no other request.
class Adapters::Lock {
 public:
  explicit Lock(Adapters& adapters) : adapters_(adapters), lock_(adapters.mutex_) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    const auto lines = std::exchange(adapters_.state_->unlogged, {});
    lock_.unlock();
    for (const auto& [level, line] : lines) adapters_.log_(level, line);
  }

 private:
  Adapters& adapters_;
  std::unique_lock<std::mutex> lock_;
};

Adapters::Adapters(const FleetClock& clock, store::Census* census, Log log)
    : clock_(clock), census_(census), log_(std::move(log)), state_(std::make_unique<State>()) {
  Chance::reseed();
  state_->machine_source = Chance::draw();
}

Adapters::~Adapters() { state_->watch.reset(); }

void Adapters::install(const rules::Rulebook& book) {
  // Its thread may be waiting for the lock, so it goes after that does.
  std::unique_ptr<MachineWatch> unwanted;
  const Lock lock{*this};
  State& state = *state_;
  auto old = std::exchange(state.adapters, {});
  Signals old_signals = std::exchange(state.signals, {});
  state.by_topic.clear();
  for (const rules::Limit& limit : book.limits()) {
    if (limit.rule.adapt.empty()) continue;
    auto kept = old.extract(limit.name.text);
    if (kept && kept.mapped().signature_id == limit.signature_id) state.adapters.insert(std::move(kept));
    Adapter& adapter = state.adapters.try_emplace(limit.name.text, limit, Chance::draw()).first->second;
    adapter.reload(limit);
    state.by_topic[adapter.topic()] = &adapter;
    for (const Position::Part& part : adapter.governor().position().parts)
      state.signals.try_emplace(part.signal, old_signals[part.signal]);
  }
  if (!state.adapters.empty()) refresh();
  generation_ = ++last_generation;

  const bool reads_machine = clock_.is_real() && (state.signals.contains(rules::cpu_signal) ||
                                                  state.signals.contains(rules::memory_signal));
  if (!reads_machine) unwanted = std::move(state.watch);
  if (reads_machine && !state.watch)
    state.watch =
        std::make_unique<MachineWatch>([this](auto signal, auto value) { hear_machine(signal, value); });
}

const Adapters::Glimpse& Adapters::glimpse(rules::Name limit) {
  constexpr std::size_t limits_remembered = 64;
  thread_local std::array<Glimpse, limits_remembered> glimpses;
  Glimpse& known = glimpses[limit.id % glimpses.size()];
  if (known.generation == generation_.load(std::memory_order_acquire) && known.name_id == limit.id)
    return known;

  const Lock lock{*this};
  known = {generation_, limit.id, {}, {}, {}};
  if (const auto found = state_->adapters.find(limit.text); found != state_->adapters.end()) {
    const Adapter& adapter = found->second;
    known.signature_id = adapter.signature_id;
    known.size = adapter.size();
    if (adapter.governor().learns()) known.totals = adapter.totals();
  }
  return known;
}

rules::Size Adapters::size_of(const rules::Limit& limit) {
  catch_up_if_due();
  const Glimpse& known = glimpse(limit.name);
  return known.signature_id == limit.signature_id ? known.size : limit.own_size();
}

std::vector<Standing> Adapters::standings() {
  catch_up_if_due();
  const Lock lock{*this};
  std::vector<Standing> all;
  for (const auto& [name, adapter] : state_->adapters)
    all.push_back({adapter.name, adapter.governor().size(), adapter.governor().signals()});
  return all;
}

std::optional<Adapters::Refusal> Adapters::signal(std::string_view name, std::string_view source,
                                                  double value) {
  if (name == rules::latency_signal)
    return Refusal{false, "latency is not pushed: it comes from reports on tickets"};
  const Lock lock{*this};
  if (!state_->signals.contains(name)) return Refusal{true, "no limit adapts to a signal " + quote(name)};
  if (is_of_the_machine(name) && clock_.is_real()) {
    return Refusal{false,
                   fmt::format("{0} is that of the machine that penstock runs on; to push another's, give "
                               "it a name of its own, such as db-{0}",
                               name)};
  }
  if (!std::isfinite(value))
    return Refusal{false, fmt::format("a signal must be a finite number, not {}", value)};
  if (source.size() > max_source_bytes) return Refusal{false, "a source's name can have at most 256 bytes"};
  if (take(name, Sources::id_of(source), value)) return std::nullopt;
  return Refusal{false, fmt::format("the signal {} has had 1024 sources in the last 15s, which is the most",
                                    quote(name))};
}

void Adapters::hear_machine(std::string_view signal, std::optional<double> value) {
  const Lock lock{*this};
  if (!state_->signals.contains(signal)) return;
  if (value) {
    take(signal, state_->machine_source, *value);
  } else if (state_->unreadable.insert(signal).second) {
    state_->unlogged.emplace_back(
        LogLevel::error, fmt::format("{} cannot be read from /proc, so that signal is silent", signal));
  }
}

bool Adapters::take(std::string_view signal, std::uint64_t source, double value) {
  const Instant now = clock_.now();
  if (census_ == nullptr) catch_up(now);
  Sources& sources = state_->signals.find(signal)->second;
  sources.forget_silent(now);
  if (!sources.hear(source, {value, now})) return false;
  if (census_ != nullptr) return true;
  for (auto& [name, adapter] : state_->adapters) adapter.follow(state_->signals, now);
  refresh();
  return true;
}

Lesson Adapters::begin(const Job& job) {
  Lesson lesson{job.policy->name};
  const std::vector<const rules::Limit*>& limits = job.policy->limits;
  for (const store::Claim& claim : job.plan.claims()) {
    const rules::Name name = claim.limit->name;
    if (claim.limit->is_guard() || !glimpse(name).totals) continue;
    const auto place = std::ranges::find(limits, name.id, [](const auto* limit) { return limit->name.id; });
    lesson.pupils.push_back({name, static_cast<std::size_t>(place - limits.begin()), claim.need});
  }
  return lesson;
}

void Adapters::note_decision(const Stub& stub, const Decision& decision) {
  const bool for_want_of_room = decision.reason == Reason::limited || decision.reason == Reason::busy;
  for (const Lesson::Pupil& pupil : stub.lesson->pupils) {
    Totals* const totals = glimpse(pupil.limit).totals.get();
    if (totals == nullptr) continue;
    if (decision.allowed) {
      totals->count_admission(pupil.units);
    } else if (for_want_of_room && decision.by == pupil.limit.text) {
      totals->count_refusal();
    }
  }
}

void Adapters::note_report(const Stub& stub, const Report& report, Instant now) {
  catch_up_if_due();
  const Micros age = clock_.age_of(stub.turn.value_or(now), now);
  for (const Lesson::Pupil& pupil : stub.lesson->pupils) {
    if (Totals* const totals = glimpse(pupil.limit).totals.get()) totals->count_report(report, age);
  }
}

void Adapters::catch_up_if_due() {
  if (census_ != nullptr) return;
  const Instant now = clock_.roughly_now();
  if (std::chrono::abs(now - steered_at_.load(std::memory_order_relaxed)) < Upkeep::time_between_rounds)
    return;
  const Lock lock{*this};
  catch_up(clock_.now());
}

/// Does what rounds would have done since the last. After the first, which has all the traffic, only signals
/// change anything, and only until they fall silent.
void Adapters::catch_up(Instant now) {
  constexpr Micros round = Upkeep::time_between_rounds;
  constexpr Micros stride = 5 * round;
  const Instant last = steered_at_;
  if (std::chrono::abs(now - last) < round) return;
  const auto has_sources = [](const auto& signal) { return !signal.second.words.empty(); };
  for (Instant time = last + round; last != Instant{} && time + round <= now; time += stride) {
    steer_alone(time);
    if (std::ranges::none_of(state_->signals, has_sources)) break;
  }
  steer_alone(now);
  steered_at_ = now;
}

void Adapters::steer_alone(Instant now) {
  for (auto& [name, sources] : state_->signals) sources.forget_silent(now);
  for (auto& [name, adapter] : state_->adapters) adapter.steer_alone(state_->signals, now);
  refresh();
}

void Adapters::refresh() {
  for (auto& [name, adapter] : state_->adapters) {
    const double before = adapter.size().amount();
    if (!adapter.refresh()) continue;
    generation_ = ++last_generation;
    // One that learns moves all the time.
    if (adapter.size().amount() != before && !adapter.governor().learns())
      state_->unlogged.emplace_back(
          LogLevel::info, fmt::format("limit {} is now {}", quote(name), rules::size_text(adapter.size())));
  }
}

bool Adapters::post(store::Posting& posting) {
  const Lock lock{*this};
  State& state = *state_;
  if (state.adapters.empty()) return false;
  const Instant now = clock_.now();
  for (auto& [name, sources] : state.signals) sources.forget_silent(now);
  auto next = state.adapters.lower_bound(state.next_to_post);
  for (std::size_t left = state.adapters.size(); left > 0; --left, ++next) {
    if (next == state.adapters.end()) next = state.adapters.begin();
    state.next_to_post = next->first;
    if (std::max(posting.records.size(), posting.notes.size()) >= store::Posting::max_entries) break;
    next->second.post(state.signals, now, posting);
  }
  return true;
}

void Adapters::shift(Micros step) {
  const Lock lock{*this};
  for (auto& [name, sources] : state_->signals) {
    for (auto& [source, word] : sources.words) word.at = algorithms::shifted(word.at, step);
  }
  for (auto& [name, adapter] : state_->adapters) adapter.shift(step, clock_.now());
}

void Adapters::hear(const store::Posting& posting, const std::optional<store::News>& news) {
  const Lock lock{*this};
  State& state = *state_;
  if (state.adapters.empty()) return;
  const Instant now = clock_.now();
  if (!news) {
    for (auto& [name, adapter] : state.adapters) adapter.lose_board(census_->nodes_using(adapter.name));
    steer_alone(now);
    return;
  }
  for (auto& [name, adapter] : state.adapters) adapter.regain_board();
  for (const store::Record& record : news->records) {
    if (Adapter* adapter = state.find(record.topic)) adapter->hear_record(record, now);
  }
  for (std::size_t i = 0; i < posting.notes.size(); ++i) {
    Adapter* adapter = posting.notes[i].read_others ? state.find(posting.notes[i].topic) : nullptr;
    if (adapter != nullptr) adapter->hear_notes(news->notes.at(i), state.signals, now);
  }
  refresh();
}

}  // namespace penstock::engine
