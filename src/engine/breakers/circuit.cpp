#include "engine/breakers/circuit.hpp"

#include <algorithm>
#include <vector>

#include "engine/breakers/format.hpp"
#include "engine/chance.hpp"
#include "engine/fields.hpp"
#include "engine/fleet_clock.hpp"

namespace penstock::engine {
namespace {

using algorithms::BreakerState;
using algorithms::Evidence;
using algorithms::Share;
using namespace std::chrono_literals;

/// Longer than the time between exchanges, so that the others' successes are in before failures are judged.
constexpr Circuit::Micros time_for_others_to_post = 75ms;
/// With no new failure of its own, a node still looks this often: others' successes can make up min_calls.
constexpr Circuit::Micros time_between_idle_looks = 500ms;
/// How long a streak, and the successes that would break it, outlast the window.
constexpr Circuit::Micros streak_memory = 1h;
/// Far shorter in Redis for a `per` breaker, whose keys nothing else bounds there.
constexpr Circuit::Micros per_key_note_memory = 1min;
constexpr Circuit::Micros head_start = 250ms;
constexpr Circuit::Micros retry_during_ramp = 100ms;

/// Whether a proposal that has lost to another is still worth making.
bool outranks(const BreakerState& ours, const BreakerState& theirs) {
  if (ours.epoch != theirs.epoch) return ours.epoch > theirs.epoch;
  return ours.grounds.cause == algorithms::Cause::throttled && theirs.open && ours.until > theirs.until;
}

}  // namespace

Circuit::Admission Circuit::admit(const Context& context, bool looks) {
  if (looking_up_ && !state_.open && !own()) return {.epoch = any_epoch};
  // A reload may have changed what the probes so far amount to.
  hear_of_probes(context, state_.epoch, ended_probes_);
  const Instant probing = state_.until + (stands_back_ && !own() ? head_start : 0us);
  if (state_.open && context.now < probing) return {.retry_after = probing - context.now};
  if (state_.open) {
    probes_asked_ = true;
    return {.epoch = state_.epoch, .probe = true};
  }

  const Share share = context.settings.admitted(state_, context.now);
  ramping_ = share.millionths < Share::whole;
  const std::int64_t credit = ramp_credit_ + share.millionths;
  if (!looks) ramp_credit_ = credit % Share::whole;
  return {.epoch = state_.epoch, .retry_after = credit >= Share::whole ? 0us : retry_during_ramp};
}

void Circuit::weigh(const Context& context, bool failed) {
  const algorithms::Breaker& settings = context.settings;
  failed_since_look_ |= failed;
  if (context.now >= next_review_) {
    // The first result only starts the wait for a whole window.
    review_due_ = next_review_ != Instant{} && settings.may_tighten(state_, context.now);
    next_review_ = std::max(context.now + settings.window, state_.adapted + settings.window);
  }
  suspect_ = false;
  if (context.linked && !own()) return;

  const Evidence evidence = Evidence::of(tally_, context.now, settings.window);
  suspect_ = evidence.looks_bad(settings.standard(state_).threshold);
  if (const auto grounds = outage(evidence, settings.standard(state_))) {
    change(settings.tripped(state_, *grounds, context.now), false);
  } else if (std::exchange(review_due_, false)) {
    if (const auto next = settings.tightened(state_, evidence.window, context.now)) change(*next, false);
  }
}

void Circuit::throttle(const Context& context, std::uint64_t epoch, std::optional<Micros> pause) {
  BreakerState next = context.settings.throttled(state_, pause, context.now);
  if (!is_current(epoch)) {
    // Calls that were under way together are throttled together, and the longest pause is the one to keep.
    const bool same_pause = (epoch == epoch_before_ || epoch == any_epoch) &&
                            state_.grounds.cause == algorithms::Cause::throttled &&
                            context.now < state_.until;
    if (!same_pause || next.until <= state_.until) return;
    next.epoch = state_.epoch;
    next.since = state_.since;
  }
  change(next, context.linked);
}

void Circuit::hear_of_probes(const Context& context, std::uint64_t epoch, algorithms::Counts ended) {
  if (epoch != state_.epoch || !state_.open || ended.calls == 0) return;
  ended_probes_ = ended;
  if (const auto next = context.settings.probed(state_, ended, context.now)) change(*next, context.linked);
}

void Circuit::post(const Context& context, const rules::KeyId& key, const rules::Breaker& breaker,
                   store::Posting& posting) {
  if (record_lapsed(context.now)) adopt({}, Instant{}, context.now);
  bring_out_of_the_future(context.now);
  if (returning() && context.linked && !looking_up_ &&
      context.settings.admitted(state_, context.now).millionths == Share::whole) {
    rejoin();
  }
  if (proposed()) {
    posting.records.push_back({key, version_, SharedState{breaker.name.text, state_}.text()});
  } else if (looking_up_) {
    posting.records.push_back({key});
  }

  const bool read_others = wants_others(context);
  if (!note_due_ && !read_others) return;
  posting.notes.push_back(
      {key, std::exchange(note_due_, false) ? note_of(state_.epoch, tally_) : "",
       std::chrono::ceil<std::chrono::milliseconds>(
           context.settings.window + (breaker.per.empty() ? streak_memory : per_key_note_memory)),
       read_others});
}

void Circuit::rejoin() {
  BreakerState next = shared_;
  // It was cut off while the fleet's was open, and its own probes have since passed.
  if (shared_.open) {
    next = state_;
    next.epoch = shared_.epoch + 1;
  }
  standing_ = shared_.open ? Standing::proposed : Standing::agreed;
  install(next);
}

bool Circuit::wants_others(const Context& context) {
  const bool judged_by_fleet = !state_.open && !own();
  if (!judged_by_fleet || !Evidence::of(tally_, context.now, context.settings.window)
                               .looks_bad(context.settings.standard(state_).threshold)) {
    watching_since_.reset();
    return judged_by_fleet && review_due_;
  }
  if (!watching_since_) watching_since_ = context.now;
  const auto since = [&](Instant then) { return std::chrono::abs(context.now - then); };
  if (since(*watching_since_) < time_for_others_to_post) return false;
  if (!failed_since_look_ && since(looked_at_) < time_between_idle_looks) return false;
  failed_since_look_ = false;
  looked_at_ = context.now;
  return true;
}

void Circuit::judge(const Context& context, std::span<const std::string> others_notes) {
  if (state_.open || own()) return;
  const algorithms::Breaker& settings = context.settings;
  std::vector<Evidence> nodes(1);
  for (const std::string& note : others_notes) {
    const std::optional<algorithms::Tally> tally = tally_in(note, state_.epoch);
    // A note from before the clock stepped back would hide every later streak behind its last success.
    if (!tally || std::max(tally->last_success, tally->streak.last) > context.now + FleetClock::least_step)
      continue;
    nodes.push_back(Evidence::of(*tally, context.now, settings.window));
    if (tally_.break_streak(tally->last_success)) note_due_ = true;
  }
  nodes.front() = Evidence::of(tally_, context.now, settings.window);

  if (const auto finding = watching_since_ ? fleet_outage(nodes, settings.standard(state_)) : std::nullopt) {
    // Just after closing, the others have had no time to show that they are healthy.
    const bool own_relapse = stands_back_ && context.now < state_.since + settings.window &&
                             outage(nodes.front(), settings.standard(state_));
    change(settings.tripped(state_, finding->grounds, context.now), !finding->this_node_only && !own_relapse);
  } else if (std::exchange(review_due_, false) && settings.may_tighten(state_, context.now)) {
    if (const auto next = settings.tightened(state_, Evidence::sum(nodes).window, context.now))
      change(*next, true);
  }
}

void Circuit::adopt(const BreakerState& shared, Instant version, Instant now) {
  if (version != Instant{} && version + store::Record::life <= now) return;
  const bool same_epoch = shared.epoch == shared_.epoch;
  shared_ = shared;
  version_ = version;
  const bool is_older = standing_ == Standing::agreed ? !shared.open : shared.since < state_.since;
  if (std::exchange(looking_up_, false) && is_older) {
    resume_from(shared);
  } else if (!(own() && same_epoch) && !(proposed() && outranks(state_, shared))) {
    const bool was_sick = own() && state_.open;
    standing_ = Standing::agreed;
    install(shared);
    stands_back_ |= was_sick;
  }
  bring_out_of_the_future(now);
}

/// The record is the one that this node had dropped, so what the circuit has seen since comes after it.
void Circuit::resume_from(const BreakerState& shared) {
  if (standing_ == Standing::agreed) {
    state_ = shared;
    ramping_ = true;
    note_due_ |= !tally_.window.slices.empty();
    return;
  }
  epoch_before_ = shared.epoch;
  if (proposed()) state_.epoch += shared.epoch;
}

/// A state from the future was made before the clock stepped back, by how much nobody here knows. It starts
/// again now, and so lasts for at most its own length.
void Circuit::bring_out_of_the_future(Instant now) {
  if (state_.since <= now + FleetClock::least_step) return;
  state_.shift(now - state_.since);
  if (!own()) standing_ = Standing::proposed;
}

void Circuit::shift(Micros step, Instant now) {
  // The record must change too, or a node that starts later would take its times as they stand.
  if (standing_ == Standing::agreed && (state_.open || state_.since > now)) standing_ = Standing::proposed;
  state_.shift(step);
  shared_.shift(step);
  tally_.shift(step);
  next_review_ = algorithms::shifted(next_review_, step);
  note_due_ |= !tally_.window.slices.empty();
}

void Circuit::reset(const Context& context, Instant asked, bool in_a_fleet) {
  const bool refuses =
      state_.open || context.settings.admitted(state_, context.now).millionths < Share::whole;
  if (!refuses || state_.since > asked) return;
  if (in_a_fleet) {
    // Every node proposes the same epoch, whatever state of its own it was in.
    const BreakerState next = (own() ? shared_ : state_).after_reset(context.now);
    standing_ = Standing::proposed;
    install(next);
  } else {
    change(state_.after_reset(context.now), false);
  }
  stands_back_ = false;
}

void Circuit::board_lost_state(Instant now) {
  if (standing_ == Standing::agreed && version_ != Instant{} && !record_lapsed(now))
    standing_ = Standing::proposed;
}

bool Circuit::record_lapsed(Instant now) const {
  return version_ != Instant{} && version_ + store::Record::life <= now;
}

bool Circuit::spent(Instant now, Micros window) const {
  // A threshold alone need not be kept: the next proposal would fail, and bring it back.
  if (shared_.epoch != 0 && !record_lapsed(now)) return false;
  const Micros memory = state_.epoch != 0 || tally_.streak.failures > 0 ? window + streak_memory : window;
  return last_active() + memory <= now;
}

bool Circuit::evictable(Instant now, Micros window, Micros ramp) const {
  if (proposed()) return false;
  if (state_.open) return state_.until <= now;
  return state_.since + ramp <= now && tally_.window.total(now, window).failures == 0;
}

Instant Circuit::last_active() const {
  return std::max({tally_.last_success, tally_.streak.last, state_.since, state_.until});
}

void Circuit::change(BreakerState next, bool for_the_fleet) {
  const bool leaves_fleet = !own() && !for_the_fleet;
  standing_ = own() || !for_the_fleet ? Standing::own : Standing::proposed;
  // The fleet's epochs count up, so that nodes that reach the same verdict at once agree on the next.
  if (own() && next.epoch != state_.epoch) next.epoch = Chance::draw();
  install(next);
  // A note from another epoch withdraws this node's results from the fleet's.
  note_due_ |= leaves_fleet;
}

void Circuit::install(const BreakerState& next) {
  if (next.epoch != state_.epoch || next.open != state_.open) {
    if (next.open)
      stands_back_ = probes_failed_here_ > 0 && probes_failed_here_ >= next.grounds.counts.failures;
    probes_failed_here_ = 0;
    epoch_before_ = state_.epoch;
    tally_ = {};
    ended_probes_ = {};
    watching_since_.reset();
    ramping_ = !next.open;
    ramp_credit_ = 0;
  }
  state_ = next;
}

rules::KeyId probe_key(const rules::KeyId& circuit, std::uint64_t epoch) {
  FieldWriter round;
  round.key(circuit);
  round.bits(epoch);
  rules::KeyId key = rules::KeyId::of("probes\n", round.bytes);
  key.tag = circuit.tag;
  return key;
}

}  // namespace penstock::engine
