#include "store/redis/program.hpp"

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <utility>

#include "store/guards.hpp"
#include "store/redis/packing.hpp"

namespace penstock::store {
namespace {

constexpr std::int64_t numbers_in_a_claim = 4;
/// In place of an Action.
constexpr std::int64_t take_with_lone_keys = 7;

/// Where, from 1, a claim's numbers begin among those of its run, which has rates first and then slots.
std::int64_t place_in_run(std::span<const Claim> claims, std::size_t index) {
  const auto order = [&](std::size_t i) { return std::pair{claims[i].limit->slots() != nullptr, i}; };
  std::int64_t place = 1;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (!claims[i].limit->is_guard() && order(i) < order(index)) place += numbers_in_a_claim;
  }
  return place;
}

}  // namespace

std::string_view step_script() {
  return
#include "step.lua.inc"
      ;
}

void Program::clear() {
  limits_.clear();
  keys_.clear();
  parts_.clear();
  guards_.clear();
  runs_.clear();
  give_backs_.clear();
  runs_when_full_ = false;
}

void Program::add_key(const rules::Limit& limit) {
  if (limit.slots() != nullptr || limit.is_guard()) {
    keys_.push_back({.slots = limit.slots(), .of_a_guard = limit.is_guard()});
    return;
  }
  // Each set of settings costs the script about as much as three keys, and many limits share a few rates.
  const auto index =
      std::ranges::find_if(limits_, [&](const rules::Limit* known) { return count_alike(*known, limit); }) -
      limits_.begin();
  if (index == std::ssize(limits_)) limits_.push_back(&limit);
  keys_.push_back({.limit = static_cast<std::uint16_t>(index)});
}

void Program::add_plan(const Demand& demand, std::span<const std::uint16_t> keys) {
  const std::span<const Claim> claims = demand.claims;
  runs_when_full_ |= demand.needs_redis;
  if (Run* run = run_to_join(demand.action, claims, keys)) {
    ++run->times;
    return;
  }
  Run run{.action = demand.action,
          .first_part = static_cast<std::uint16_t>(parts_.size()),
          .first_guard = static_cast<std::uint16_t>(guards_.size()),
          .ticket = demand.ticket};
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const Claim& claim = claims[i];
    ++keys_[keys[i]].runs;
    keys_[keys[i]].last_run = static_cast<std::uint16_t>(runs_.size());
    if (claim.limit->is_guard()) {
      add_guard(claims, keys, i);
    } else if (const algorithms::Slots* settings = claim.limit->slots()) {
      parts_.push_back({keys[i], settings->count - claim.kept, claim.units});
      ++run.slots;
    } else {
      parts_.push_back({keys[i], claim.need, claim.units, claim.kept});
    }
  }
  run.parts = static_cast<std::uint16_t>(parts_.size() - run.first_part);
  run.guards = static_cast<std::uint16_t>(guards_.size() - run.first_guard);
  runs_.push_back(run);
}

void Program::add_guard(std::span<const Claim> claims, std::span<const std::uint16_t> keys,
                        std::size_t index) {
  const std::optional<std::size_t> guarded = guarded_by(claims, index);
  const std::int64_t place = guarded ? place_in_run(claims, *guarded) : 0;
  const Claim& guard = claims[index];
  if (const auto* ban = std::get_if<algorithms::Ban>(&guard.limit->settings)) {
    guards_.push_back({true,
                       guard.units > 0 ? place : 0,
                       keys[index],
                       {ban->after, ban->within.count(), ban->first_length.count(), ban->longest.count()}});
  } else if (guarded && std::get<algorithms::Fairness>(guard.limit->settings).of_a_tenant) {
    const Claim& claim = claims[*guarded];
    guards_.push_back({false,
                       place,
                       keys[index],
                       {keys[index - 1], guard.need, claim.limit->band_of(claim.priority),
                        claim.room_to_spare(), life_of_marks(claim).count()}});
  }
}

/// Takes with one mark were made as one, so they lose one refill between them.
void Program::add_give_back(std::uint16_t key, std::int64_t units, Instant mark) {
  if (std::exchange(keys_[key].given_back, true)) {
    for (GiveBack& earlier : give_backs_) {
      if (earlier.key != key || earlier.mark != mark) continue;
      earlier.units += units;
      return;
    }
  }
  give_backs_.push_back({key, units, mark});
}

/// A take can join a like run if nothing has touched its keys since, as the order then makes no difference.
Program::Run* Program::run_to_join(Action action, std::span<const Claim> claims,
                                   std::span<const std::uint16_t> keys) {
  const Key& first = keys_[keys.front()];
  if (action != Action::take || first.runs == 0) return nullptr;
  Run& run = runs_[first.last_run];
  if (run.action != Action::take || run.parts != claims.size() || run.slots > 0 || run.guards > 0)
    return nullptr;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const Part& part = parts_of(run)[i];
    if (part.key != keys[i] || part.need != claims[i].need || part.units != claims[i].units ||
        part.kept != claims[i].kept || keys_[part.key].last_run != first.last_run) {
      return nullptr;
    }
  }
  return &run;
}

/// A log is never one, since its answer has only what the script has read.
const Program::Part* Program::lone_part(const Run& run) const {
  if (run.action != Action::take || run.times > 1 || run.slots > 0 || run.guards > 0) return nullptr;
  for (const Part& part : parts_of(run)) {
    const Key& key = keys_[part.key];
    if (key.runs == 1 && !key.given_back && part.units == part.need && !is_log(*limits_[key.limit]))
      return &part;
  }
  return nullptr;
}

bool Program::is_lone_slot(const Run& run) const {
  if (run.parts != 1 || run.guards > 0) return false;
  const Part& part = parts_[run.first_part];
  const Key& key = keys_[part.key];
  return run.slots == 1 && key.runs == 1 && !key.slots->are_probes &&
         (run.action == Action::release || (run.action == Action::take && part.units > 0));
}

std::string_view Program::encode(const CallSettings& call) {
  encoded_.clear();
  key_order_.clear();
  tickets_.clear();
  begin_array(encoded_, limits_.size());
  for (const rules::Limit* limit : limits_) pack_limit(encoded_, *limit);
  for (const auto fill :
       {&Program::encode_lone_groups, &Program::encode_shared_keys, &Program::encode_runs}) {
    numbers_.clear();
    (this->*fill)();
    pack_array(encoded_, numbers_);
  }
  pack_text(encoded_, tickets_);
  pack_number(encoded_, std::ranges::count(keys_, nullptr, &Key::slots));
  pack_number(encoded_, std::ranges::count(keys_, true, &Key::lone));
  pack_number(encoded_, call.latest_time.time_since_epoch().count());
  pack_number(encoded_, call.id ? call.id->number : 0);
  pack_number(encoded_, runs_when_full_ ? 1 : 0);
  if (call.now) pack_number(encoded_, call.now->time_since_epoch().count());
  return encoded_;
}

/// Each one's key, among the shared keys, its units and its mark.
std::string_view Program::encode_give_backs() {
  if (give_backs_.empty()) return {};
  numbers_.clear();
  for (const auto& [key, units, mark] : give_backs_) {
    numbers_.insert(numbers_.end(), {keys_[key].shared_position, units, mark.time_since_epoch().count()});
  }
  encoded_.clear();
  pack_array(encoded_, numbers_);
  return encoded_;
}

void Program::place_lone_key(const Part& part) {
  keys_[part.key].lone = true;
  key_order_.push_back(part.key);
}

/// A limit, a cost, what it keeps and a number of keys, for each stretch of takes that have only a lone key
/// and agree on the first three. The lone keys of other takes come after theirs.
void Program::encode_lone_groups() {
  for (const Run& run : runs_) {
    const Part* part = run.parts == 1 ? lone_part(run) : nullptr;
    if (part == nullptr) continue;
    const std::array<std::int64_t, 4> group{keys_[part->key].limit + 1, part->units, part->kept, 0};
    if (numbers_.empty() || !std::equal(group.begin(), group.end() - 1, numbers_.end() - group.size()))
      numbers_.insert(numbers_.end(), group.begin(), group.end());
    ++numbers_.back();
    place_lone_key(*part);
  }
  for (const Run& run : runs_) {
    if (const Part* part = run.parts > 1 ? lone_part(run) : nullptr) place_lone_key(*part);
  }
}

/// The limit of each other key, apart from those of slots and guards.
void Program::encode_shared_keys() {
  for (std::size_t number = 0; number < keys_.size(); ++number) {
    Key& key = keys_[number];
    if (key.slots != nullptr || key.of_a_guard || key.lone) continue;
    numbers_.push_back(key.limit + 1);
    key.shared_position = static_cast<std::uint16_t>(numbers_.size());
    key_order_.push_back(static_cast<std::uint16_t>(number));
  }
}

void Program::place_key(std::uint16_t number) {
  key_order_.push_back(number);
  keys_[number].shared_position = static_cast<std::uint16_t>(key_order_.size());
}

void Program::add_ticket(const Run& run) {
  const TicketId ticket = boost::endian::native_to_little(run.ticket);
  tickets_.append(reinterpret_cast<const char*>(&ticket), sizeof ticket);
}

/// Like runs that each have a key of slots to themselves go as one run of many times, over consecutive keys.
void Program::encode_lone_slots(Action action) {
  const Part* last = nullptr;
  for (const Run& run : runs_) {
    if (run.action != action || !is_lone_slot(run)) continue;
    const Part& part = parts_[run.first_part];
    place_key(part.key);
    add_ticket(run);
    if (last == nullptr || last->need != part.need || last->units != part.units) {
      numbers_.insert(numbers_.end(), {static_cast<std::int64_t>(action), 0, 0, 1, 0,
                                       keys_[part.key].shared_position, part.need, part.units, 0});
    }
    ++numbers_.end()[-8];
    last = &part;
  }
}

void Program::encode_parts(const Run& run) {
  for (const Part& part : parts_of(run)) {
    const Key& key = keys_[part.key];
    if (key.slots == nullptr && !key.lone)
      numbers_.insert(numbers_.end(), {key.shared_position, part.need, part.units, part.kept});
  }
  for (const Part& part : parts_of(run)) {
    const Key& key = keys_[part.key];
    if (key.slots == nullptr) continue;
    numbers_.insert(numbers_.end(),
                    {key.shared_position, part.need, part.units, key.slots->are_probes ? 1 : 0});
  }
}

/// Takes in a row that differ only in their lone keys, as under a user's limit and a site's, go as one run.
/// Its rates follow the limit, cost and what it keeps of those keys. Returns where the run starts.
std::size_t Program::encode_with_lone_key(const Run& run, const Part& lone, std::size_t last_start) {
  const std::size_t start = numbers_.size();
  numbers_.insert(numbers_.end(), {take_with_lone_keys, 1, run.parts - 1, 0, 0, keys_[lone.key].limit + 1,
                                   lone.units, lone.kept});
  encode_parts(run);
  const std::span<std::int64_t> last = std::span{numbers_}.subspan(last_start, start - last_start);
  if (last.empty() || last[0] != take_with_lone_keys ||
      !std::ranges::equal(last.subspan(2), std::span{numbers_}.subspan(start + 2))) {
    return start;
  }
  ++last[1];
  numbers_.resize(start);
  return last_start;
}

/// A ban is 0, the place of the claim whose refusal it counts or else 0, its key, its four settings and a 0.
/// A fair share is 1, the place of its claim, the tenant's key, the shared key, the weight, the band and the
/// room to spare, and the life of its marks.
void Program::encode_guards(const Run& run) {
  for (Guard guard : std::span{guards_}.subspan(run.first_guard, run.guards)) {
    if (!guard.is_ban) guard.settings.front() = keys_[guard.settings.front()].shared_position;
    numbers_.insert(numbers_.end(), {guard.is_ban ? 0 : 1, guard.claim, keys_[guard.key].shared_position});
    numbers_.insert(numbers_.end(), guard.settings.begin(), guard.settings.end());
  }
}

/// Each other run's action, times, and numbers of rates, slots and guards; then each rate's key, need, units
/// and what it keeps; then each slot's key, count, lease and whether it is a probe; then the guards.
void Program::encode_runs() {
  for (std::size_t number = 0; number < keys_.size(); ++number) {
    if (keys_[number].of_a_guard) place_key(static_cast<std::uint16_t>(number));
  }
  for (const Action action : {Action::take, Action::release}) encode_lone_slots(action);
  for (std::size_t number = 0; number < keys_.size(); ++number) {
    const Key& key = keys_[number];
    if (key.slots != nullptr && !is_lone_slot(runs_[key.last_run]))
      place_key(static_cast<std::uint16_t>(number));
  }
  std::size_t last_start = numbers_.size();
  for (const Run& run : runs_) {
    const Part* lone = lone_part(run);
    if ((lone != nullptr && run.parts == 1) || is_lone_slot(run)) continue;
    if (lone != nullptr) {
      last_start = encode_with_lone_key(run, *lone, last_start);
      continue;
    }
    last_start = numbers_.size();
    if (run.slots > 0) add_ticket(run);
    numbers_.insert(numbers_.end(), {static_cast<std::int64_t>(run.action), run.times, run.parts - run.slots,
                                     run.slots, run.guards});
    encode_parts(run);
    encode_guards(run);
  }
}

}  // namespace penstock::store
