#include "store/redis/program.hpp"

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <utility>

namespace penstock::store {
namespace {

using algorithms::Bucket;
using algorithms::Wide;
using algorithms::Window;

enum Kind : std::uint8_t { bucket_kind = 0, window_kind = 1, log_kind = 2 };

// The script reads MessagePack, which Redis decodes in C. It needs only unsigned numbers, arrays and a
// string.
template <std::size_t Size>
void pack_tagged(std::string& out, std::uint8_t tag, std::uint64_t value) {
  std::array<unsigned char, Size + 1> bytes{tag};
  boost::endian::endian_store<std::uint64_t, Size, boost::endian::order::big>(&bytes[1], value);
  out.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void pack_number(std::string& out, std::int64_t number) {
  if (number < 0x80) {
    out += static_cast<char>(number);
  } else {
    pack_tagged<8>(out, 0xcf, number);
  }
}

void begin_array(std::string& out, std::size_t size) { pack_tagged<4>(out, 0xdd, size); }

void pack_array(std::string& out, std::span<const std::int64_t> numbers) {
  begin_array(out, numbers.size());
  for (const std::int64_t number : numbers) pack_number(out, number);
}

bool is_log(const rules::Limit& limit) { return limit.rule.algorithm == Algorithm::sliding_log; }

void pack_bucket(std::string& out, const Bucket& bucket) {
  const Wide refill_within_wait = Wide{bucket.max_wait.count()} * bucket.gain;
  const auto units =
      static_cast<std::int64_t>(std::min<Wide>(refill_within_wait / bucket.step, bucket.ceiling));
  const auto carry = bucket.step - static_cast<std::int64_t>(refill_within_wait % bucket.step);

  const bool leaky = bucket.kind == algorithms::BucketKind::leaky;
  const auto capacity = [&](std::int64_t waiting) {
    return leaky ? bucket.burst : std::min(bucket.burst + waiting, bucket.ceiling);
  };
  const auto backlog = [&](std::int64_t waiting) { return leaky ? waiting : bucket.ceiling; };
  pack_array(out, std::to_array<std::int64_t>({bucket_kind, bucket.burst, capacity(units), backlog(units),
                                               bucket.ceiling, bucket.gain, bucket.step, carry,
                                               capacity(units + 1), backlog(units + 1), leaky ? 1 : 0}));
}

void pack_limit(std::string& out, const rules::Limit& limit) {
  if (const auto* bucket = std::get_if<Bucket>(&limit.settings)) {
    pack_bucket(out, *bucket);
    return;
  }
  const auto& window = std::get<Window>(limit.settings);
  pack_array(out, std::to_array<std::int64_t>({is_log(limit) ? log_kind : window_kind, window.count,
                                               window.slice.count(), window.shift.count(), window.lag.count(),
                                               window.joins_newest ? 1 : 0}));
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
  runs_.clear();
  give_backs_.clear();
}

void Program::add_key(const rules::Limit& limit) {
  if (limit.slots() != nullptr) {
    keys_.push_back({.slots = limit.slots()});
    return;
  }
  const auto index = std::ranges::find(limits_, &limit) - limits_.begin();
  if (index == std::ssize(limits_)) limits_.push_back(&limit);
  keys_.push_back({.limit = static_cast<std::uint16_t>(index)});
}

void Program::add_plan(const Demand& demand, std::span<const std::uint16_t> keys) {
  const std::span<const Claim> claims = demand.claims;
  if (Run* run = run_to_join(demand.action, claims, keys)) {
    ++run->times;
    return;
  }
  std::uint16_t slots = 0;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    ++keys_[keys[i]].runs;
    keys_[keys[i]].last_run = static_cast<std::uint16_t>(runs_.size());
    const algorithms::Slots* settings = claims[i].limit->slots();
    parts_.push_back({keys[i], settings != nullptr ? settings->count : claims[i].need, claims[i].units});
    if (settings != nullptr) ++slots;
  }
  runs_.push_back({.action = demand.action,
                   .first_part = static_cast<std::uint16_t>(parts_.size() - claims.size()),
                   .parts = static_cast<std::uint16_t>(claims.size()),
                   .slots = slots,
                   .ticket = demand.ticket});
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
  if (run.action != Action::take || run.parts != claims.size() || run.slots > 0) return nullptr;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const Part& part = parts_of(run)[i];
    if (part.key != keys[i] || part.need != claims[i].need || part.units != claims[i].units ||
        keys_[part.key].last_run != first.last_run) {
      return nullptr;
    }
  }
  return &run;
}

bool Program::is_lone(const Run& run) const {
  const Part& part = parts_[run.first_part];
  const Key& key = keys_[part.key];
  return run.action == Action::take && run.times == 1 && run.parts == 1 && run.slots == 0 && key.runs == 1 &&
         !key.given_back && part.units == part.need && !is_log(*limits_[key.limit]);
}

bool Program::is_lone_slot(const Run& run) const {
  const Part& part = parts_[run.first_part];
  const Key& key = keys_[part.key];
  return run.parts == 1 && run.slots == 1 && key.runs == 1 && !key.slots->are_probes &&
         (run.action == Action::release || (run.action == Action::take && part.units > 0));
}

std::string_view Program::encode(std::optional<Instant> now) {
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
  pack_tagged<4>(encoded_, 0xdb, tickets_.size());
  encoded_ += tickets_;
  pack_number(encoded_, std::ranges::count(keys_, nullptr, &Key::slots));
  if (now) pack_number(encoded_, now->time_since_epoch().count());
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

/// A limit, a cost and a number of keys, for each stretch of lone takes that agree on the first two.
void Program::encode_lone_groups() {
  for (const Run& run : runs_) {
    if (!is_lone(run)) continue;
    const Part& part = parts_[run.first_part];
    const std::int64_t limit = keys_[part.key].limit + 1;
    if (numbers_.empty() || numbers_.end()[-3] != limit || numbers_.end()[-2] != part.units) {
      numbers_.insert(numbers_.end(), {limit, part.units, 0});
    }
    ++numbers_.back();
    key_order_.push_back(part.key);
  }
}

/// The limit of each other key, apart from those that hold slots.
void Program::encode_shared_keys() {
  for (std::size_t number = 0; number < keys_.size(); ++number) {
    Key& key = keys_[number];
    if (key.slots != nullptr || (key.runs > 0 && is_lone(runs_[key.last_run]))) continue;
    numbers_.push_back(key.limit + 1);
    key.shared_position = static_cast<std::uint16_t>(numbers_.size());
    key_order_.push_back(static_cast<std::uint16_t>(number));
  }
}

void Program::place_slot_key(std::uint16_t number) {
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
    place_slot_key(part.key);
    add_ticket(run);
    if (last == nullptr || last->need != part.need || last->units != part.units) {
      numbers_.insert(numbers_.end(), {static_cast<std::int64_t>(action), 0, 0, 1,
                                       keys_[part.key].shared_position, part.need, part.units, 0});
    }
    ++numbers_.end()[-7];
    last = &part;
  }
}

/// Each other run's action, times, and numbers of rates and of slots; then each rate's key, need and units;
/// then each slot's key, count, lease and whether it is a probe.
void Program::encode_runs() {
  for (const Action action : {Action::take, Action::release}) encode_lone_slots(action);
  for (std::size_t number = 0; number < keys_.size(); ++number) {
    const Key& key = keys_[number];
    if (key.slots != nullptr && !is_lone_slot(runs_[key.last_run]))
      place_slot_key(static_cast<std::uint16_t>(number));
  }
  for (const Run& run : runs_) {
    if (is_lone(run) || is_lone_slot(run)) continue;
    if (run.slots > 0) add_ticket(run);
    numbers_.insert(numbers_.end(),
                    {static_cast<std::int64_t>(run.action), run.times, run.parts - run.slots, run.slots});
    for (const Part& part : parts_of(run)) {
      const Key& key = keys_[part.key];
      if (key.slots == nullptr) numbers_.insert(numbers_.end(), {key.shared_position, part.need, part.units});
    }
    for (const Part& part : parts_of(run)) {
      const Key& key = keys_[part.key];
      if (key.slots == nullptr) continue;
      numbers_.insert(numbers_.end(),
                      {key.shared_position, part.need, part.units, key.slots->are_probes ? 1 : 0});
    }
  }
}

}  // namespace penstock::store
