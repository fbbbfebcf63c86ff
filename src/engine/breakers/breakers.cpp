#include "engine/breakers/breakers.hpp"

#include <algorithm>
#include <utility>

#include "engine/breakers/change.hpp"
#include "engine/breakers/format.hpp"

namespace penstock::engine {
namespace {

using rules::KeyId;

/// A breaker without `per` always has room, as the rules bound those.
constexpr std::size_t any_room = SIZE_MAX;

}  // namespace

/// A circuit while its shard is locked. Whatever becomes of it is listed for the board, and announced once
/// the shard is unlocked.
class Breakers::Visit {
 public:
  /// For a circuit that exists already.
  Visit(Breakers& breakers, const KeyId& key)
      : breakers_(breakers), shard_(breakers.shard_of(key)), lock_(shard_.mutex), key_(key) {
    if (shard_.recent == nullptr || shard_.recent->first != key) shard_.recent = find(shard_, key);
    if (shard_.recent != nullptr) entry_ = &shard_.recent->second;
  }
  /// Makes it if it can.
  Visit(Breakers& breakers, const KeyId& key, const rules::Breaker& breaker) : Visit(breakers, key) {
    if (entry_ == nullptr) make_for_a_call(breaker);
    if (entry_ != nullptr) entry_->window = breaker.settings.window;
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    if (delivers_) breakers_.deliver(key_, lock_);
  }

  Entry* operator->() const { return entry_; }
  explicit operator bool() const { return entry_ != nullptr; }

  void make_for_a_record(rules::Name name, const rules::Breaker* breaker, bool open) {
    if (entry_ != nullptr) return;
    // An open record has room of its own, as without a circuit its calls would pass.
    const bool sole = breaker != nullptr && breaker->sole_key == key_;
    const std::size_t most = open ? 2 * max_circuits : max_circuits;
    entry_ = breakers_.add(shard_, key_, name, breaker, sole ? any_room : most);
    if (entry_ == nullptr) {
      shard_.rooms[name.id].lacks_records = true;
    } else {
      entry_->used_at = {};
    }
  }

  /// Returns how much longer it is open.
  template <class Action>
  Micros act(const rules::Breaker& breaker, Instant now, Action action) {
    if (entry_ == nullptr) return Micros{0};
    Circuit& circuit = entry_->circuit;
    action(circuit,
           Circuit::Context{breaker.settings, now, breakers_.linked_.load(std::memory_order_relaxed)});
    const algorithms::BreakerState& state = circuit.state();
    if (state.open || entry_->announced != BreakerPhase::closed)
      delivers_ |= breakers_.announce(key_, *entry_, breaker, now);
    if (!entry_->listed) breakers_.list(key_, *entry_);
    return state.open ? std::max(state.until - now, Micros{0}) : Micros{0};
  }

 private:
  [[gnu::noinline]] static std::pair<const KeyId, Entry>* find(Shard& shard, const KeyId& key) {
    const auto found = shard.entries.find(key);
    return found == shard.entries.end() ? nullptr : &*found;
  }

  [[gnu::noinline]] void make_for_a_call(const rules::Breaker& breaker) {
    entry_ =
        breakers_.add(shard_, key_, breaker.name, &breaker, breaker.per.empty() ? any_room : max_circuits);
    if (entry_ != nullptr && shard_.rooms[breaker.name.id].lacks_records) entry_->circuit.begin_lookup();
  }

  Breakers& breakers_;
  Shard& shard_;
  std::unique_lock<std::mutex> lock_;
  const KeyId& key_;
  Entry* entry_ = nullptr;
  bool delivers_ = false;
};

Breakers::Breakers(const FleetClock& clock, store::Census* census, const Orders& orders, Journal& journal,
                   Log log, BreakerCallback on_change)
    : clock_(clock),
      census_(census),
      orders_(orders),
      journal_(journal),
      log_(std::move(log)),
      on_change_(std::move(on_change)) {}

std::optional<Circuit::Admission> Breakers::admit(const rules::Breaker& breaker, const KeyId& key,
                                                  std::string_view values, bool looks) {
  if (census_ != nullptr) census_->note_use(breaker.name);
  Visit visit{*this, key, breaker};
  if (!visit) return std::nullopt;
  if (visit->values.empty() && !values.empty()) visit->values = values.substr(0, max_label_bytes);
  if (visit->circuit.admits_all()) return Circuit::Admission{.epoch = visit->circuit.state().epoch};

  Circuit::Admission admission;
  visit->used_at = clock_.now();
  visit.act(breaker, visit->used_at,
            [&](Circuit& circuit, const auto& context) { admission = circuit.admit(context, looks); });
  return admission;
}

Breakers::Micros Breakers::count(const rules::Breaker& breaker, const Passage& passage, bool failed,
                                 Instant now) {
  return Visit{*this, passage.circuit, breaker}.act(breaker, now, [&](Circuit& circuit, const auto& context) {
    circuit.count(context, passage.epoch, failed);
  });
}

Breakers::Micros Breakers::throttle(const rules::Breaker& breaker, const Passage& passage,
                                    std::optional<Micros> pause, Instant now) {
  return Visit{*this, passage.circuit, breaker}.act(breaker, now, [&](Circuit& circuit, const auto& context) {
    circuit.throttle(context, passage.epoch, pause);
  });
}

Breakers::Micros Breakers::hear_of_probes(const rules::Breaker& breaker, const Passage& passage,
                                          algorithms::Counts ended, bool failed_here) {
  const bool may_be_sick = failed_here && census_ != nullptr && census_->nodes_using(breaker.name) >= 3;
  return Visit{*this, passage.circuit}.act(breaker, clock_.now(), [&](Circuit& circuit, const auto& context) {
    if (may_be_sick) circuit.fail_probe(passage.epoch);
    circuit.hear_of_probes(context, passage.epoch, ended);
  });
}

void Breakers::note_lapsed_probe(const rules::Breaker& breaker, const Passage& passage) {
  if (const Visit visit{*this, passage.circuit};
      !visit || visit->circuit.state().epoch != passage.epoch ||
      std::exchange(visit->warned_in_epoch, passage.epoch) == passage.epoch) {
    return;
  }
  log_(LogLevel::error, std::string{"breaker \""}
                            .append(breaker.name.text)
                            .append("\": a probe was reported after its ticket_ttl, and does not count; "
                                    "renew such calls, or raise it"));
}

void Breakers::reset(const rules::Breaker& breaker, const std::optional<KeyId>& key, Instant asked) {
  std::vector<KeyId> keys;
  if (key) {
    keys.push_back(*key);
  } else {
    for (Shard& shard : shards_) {
      const std::scoped_lock lock{shard.mutex};
      for (const auto& [other, entry] : shard.entries) {
        if (entry.breaker.id == breaker.name.id && !entry.circuit.admits_all()) keys.push_back(other);
      }
    }
  }
  for (const KeyId& one : keys) {
    Visit visit{*this, one};
    if (!visit || visit->breaker.id != breaker.name.id) continue;
    visit.act(breaker, clock_.now(), [&](Circuit& circuit, const auto& context) {
      circuit.reset(context, asked, census_ != nullptr);
    });
  }
}

/// Queues any change of phase, under the shard's lock. Returns whether the caller must deliver it.
bool Breakers::announce(const KeyId& key, Entry& entry, const rules::Breaker& breaker, Instant now) {
  const algorithms::BreakerState& state = entry.circuit.state();
  const BreakerPhase phase = state.phase(now);
  // It may have been half open only between two of this node's visits.
  const bool reopened = phase == BreakerPhase::open && state.since >= entry.announced_until;
  if (phase == entry.announced && !reopened) return false;

  BreakerChange change{.breaker = std::string{breaker.name.text},
                       .values = rules::PackedValues::unpack(entry.values),
                       .from = std::exchange(entry.announced, phase),
                       .to = phase,
                       .this_node_only = census_ != nullptr && entry.circuit.own(),
                       .reason = reason_for(state, phase)};
  entry.announced_until = state.until;
  if (!breaker.per.empty()) key.append_text(change.key);
  journal_.add({now, change.breaker, change.key, label_of(breaker.per, entry.values),
                std::string{to_string(phase)},
                change.reason + (change.this_node_only ? " (this node only)" : "")});

  const auto [queue, is_new] = shard_of(key).undelivered.try_emplace(key);
  if (queue->second.size() == max_undelivered_changes) queue->second.pop_front();
  queue->second.push_back(std::move(change));
  return is_new;
}

/// Listeners are called with the shard unlocked, so a slow one holds up only this thread. Other threads leave
/// the circuit's later changes to this one, which keeps them in order.
void Breakers::deliver(const KeyId& key, std::unique_lock<std::mutex>& lock) {
  auto& undelivered = shard_of(key).undelivered;
  while (!undelivered[key].empty()) {
    const BreakerChange change = std::move(undelivered[key].front());
    undelivered[key].pop_front();
    lock.unlock();
    try {
      log_(change.to == BreakerPhase::open ? LogLevel::error : LogLevel::info, log_line(change));
      if (on_change_) on_change_(change);
    } catch (...) {  // NOLINT(bugprone-empty-catch)
      // Short of memory for this line, the circuit's next change is still due.
    }
    lock.lock();
  }
  undelivered.erase(key);
}

void Breakers::list(const KeyId& key, Entry& entry) {
  // An open one stays listed until it has been announced half open.
  if (census_ == nullptr || (!entry.circuit.has_business() && entry.announced != BreakerPhase::open)) return;
  entry.listed = true;
  const std::scoped_lock lock{listed_mutex_};
  listed_.push_back(key);
}

void Breakers::begin_round() {
  const std::scoped_lock lock{listed_mutex_};
  round_.insert(round_.end(), listed_.begin(), listed_.end());
  listed_.clear();
}

std::vector<Passage> Breakers::post(const rules::Rulebook& book, store::Posting& posting) {
  std::vector<Passage> probings;
  const Instant now = clock_.now();
  while (!round_.empty() &&
         std::max(posting.records.size(), posting.notes.size()) < store::Posting::max_entries) {
    const KeyId key = round_.front();
    round_.pop_front();
    Visit visit{*this, key};
    if (!visit) continue;
    visit->listed = false;
    const rules::Breaker* breaker = book.breaker(visit->breaker);
    if (breaker == nullptr) continue;
    visit.act(*breaker, now, [&](Circuit& circuit, const auto& context) {
      circuit.post(context, key, *breaker, posting);
      if (circuit.take_probes_asked()) probings.push_back({breaker->name, key, circuit.state().epoch, true});
    });
  }
  return probings;
}

void Breakers::hear(const rules::Rulebook& book, const store::Posting& posting,
                    const std::optional<store::News>& news) {
  linked_ = news.has_value();
  if (news) hear_records(book, posting, *news);
  const Instant now = clock_.now();
  for (std::size_t i = 0; i < posting.notes.size(); ++i) {
    const store::Note& note = posting.notes[i];
    if (news && !note.read_others) continue;
    Visit visit{*this, note.topic};
    const rules::Breaker* breaker = visit ? book.breaker(visit->breaker) : nullptr;
    if (breaker == nullptr) continue;
    visit.act(*breaker, now, [&](Circuit& circuit, const auto& context) {
      if (!news) {
        circuit.note_lost();
        return;
      }
      const bool was_proposed = circuit.proposed();
      circuit.judge(context, news->notes.at(i));
      // The fleet should not wait a round to hear of it.
      if (circuit.proposed() && !was_proposed) round_.push_front(note.topic);
    });
  }
}

void Breakers::hear_records(const rules::Rulebook& book, const store::Posting& posting,
                            const store::News& news) {
  if (news.lost_state) propose_again();
  for (const store::Record& record : news.records) adopt(book, record);
  // A circuit that asked for its record and was sent none has none.
  for (const store::Record& asked : posting.records) {
    if (const Visit visit{*this, asked.topic}; visit) visit->circuit.end_lookup();
  }
}

void Breakers::adopt(const rules::Rulebook& book, const store::Record& record) {
  const std::optional<SharedState> shared = SharedState::parse(record.text);
  if (!shared) return;
  // Kept even if these rules lack the breaker, as the next may have it.
  const rules::Name name = rules::intern(shared->breaker);
  const rules::Breaker* breaker = book.breaker(name);
  // A reset reaches only the circuits that some node holds at the time.
  const Instant reset_at = shared->state.open ? orders_.last_reset(name, record.topic) : Instant{};
  Visit visit{*this, record.topic};
  visit.make_for_a_record(name, breaker, shared->state.open);
  if (!visit) return;
  const Instant now = clock_.now();
  visit->circuit.adopt(shared->state, record.version, now);
  if (breaker == nullptr) return;
  visit.act(*breaker, now, [&](Circuit& circuit, const auto& context) {
    if (shared->state.since < reset_at) circuit.reset(context, reset_at, true);
  });
}

/// A step forward needs nothing: it only ends openings and windows early. Nor can it be told from a time in
/// which this node was suspended.
void Breakers::shift(Micros step) {
  if (step >= Micros{0}) return;
  for (Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    const Instant now = clock_.now();
    for (auto& [key, entry] : shard.entries) {
      entry.circuit.shift(step, now);
      entry.used_at = algorithms::shifted(entry.used_at, step);
      entry.announced_until = algorithms::shifted(entry.announced_until, step);
      if (!entry.listed) list(key, entry);
    }
  }
}

void Breakers::propose_again() {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    for (auto& [key, entry] : shard.entries) {
      entry.circuit.board_lost_state(clock_.now());
      if (!entry.listed) list(key, entry);
    }
  }
}

}  // namespace penstock::engine
