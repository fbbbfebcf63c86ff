#include "engine/adapt/adapter.hpp"

#include <algorithm>
#include <utility>

#include "algorithms/tally.hpp"
#include "rules/limit_rule.hpp"

namespace penstock::engine {
namespace {

using namespace std::chrono_literals;
using algorithms::Traffic;

/// Together these let a limit tighten within a second, even if its leader has just died.
constexpr auto time_between_rulings = 190ms;
constexpr auto leader_lease = 550ms;
constexpr auto time_between_readings = 90ms;
/// A note is posted again this often, in case the board has lost it.
constexpr auto time_between_notes = 1s;
/// Until the other nodes have noticed a step of the clock too, the signals in their notes would seem silent.
constexpr auto time_to_notice_a_step = 250ms;

}  // namespace

Adapter::Adapter(const rules::Limit& limit, std::uint64_t id)
    : name(limit.name),
      signature_id(limit.signature_id),
      id_(id),
      topic_(rules::KeyId::of("adapt\n" + limit.signature, {})),
      governor_(limit),
      size_(limit.own_size()) {}

void Adapter::reload(const rules::Limit& limit) {
  const Position position = governor_.position();
  governor_ = Governor{limit};
  governor_.adopt(position);
  if (role_ == Role::alone) role_ = Role::follower;
}

Traffic Adapter::take_own_traffic() {
  Traffic traffic = totals_->read();
  traffic.add(std::exchange(own_counted_, traffic), -1);
  return traffic;
}

Signals Adapter::among(const Signals& signals) const {
  Signals own;
  for (const Position::Part& part : governor_.position().parts) {
    if (const auto found = signals.find(part.signal); found != signals.end()) own.insert(*found);
  }
  return own;
}

void Adapter::steer_alone(const Signals& heard_here, Instant now) {
  governor_.follow(heard_here, now);
  governor_.learn(take_own_traffic(), now);
}

void Adapter::lose_board(std::int64_t nodes) {
  if (std::exchange(role_, Role::alone) == Role::alone) return;
  own_counted_ = totals_->read();
  governor_.go_alone(nodes);
}

void Adapter::regain_board() {
  if (role_ == Role::alone) role_ = Role::follower;
}

void Adapter::shift(algorithms::Micros step, Instant now) {
  stepped_at_ = now;
  governor_.shift(step);
  written_ = algorithms::shifted(written_, step);
}

void Adapter::post(const Signals& heard_here, Instant now, store::Posting& posting) {
  const bool leads = role_ == Role::leader;
  const bool has_news = leads && governor_.size() != size_posted_;
  if (has_news || std::chrono::abs(now - written_) >= (leads ? time_between_rulings : leader_lease)) {
    posting.records.push_back({topic_, version_, Ruling{id_, governor_.position()}.text()});
    size_posted_ = governor_.size();
  }

  store::Note note{topic_, Testimony{id_, totals_->read(), among(heard_here)}.text(),
                   algorithms::Reading::life + time_between_notes};
  note.read_others =
      leads && (governor_.learns() || std::chrono::abs(now - notes_read_at_) >= time_between_readings);
  if (note.text == note_posted_ && std::chrono::abs(now - note_posted_at_) < time_between_notes) {
    note.text.clear();
  } else {
    note_posted_ = note.text;
    note_posted_at_ = now;
  }
  if (note.read_others || !note.text.empty()) posting.notes.push_back(std::move(note));
}

void Adapter::hear_record(const store::Record& record, Instant now) {
  if (std::exchange(version_, record.version) != record.version) written_ = std::min(version_, now);
  const std::optional<Ruling> ruling = Ruling::parse(record.text);
  if (ruling && ruling->leader == id_) {
    if (std::exchange(role_, Role::leader) == Role::leader) return;
    governor_.adopt(Position{governor_.position()});
    own_counted_ = totals_->read();
    counted_.clear();
    return;
  }
  role_ = Role::follower;
  // What a fleet left long ago says nothing of the service today.
  if (ruling && now - written_ < algorithms::Follower::hold) governor_.adopt(ruling->position);
}

void Adapter::hear_notes(std::span<const std::string> notes, const Signals& heard_here, Instant now) {
  if (role_ != Role::leader) return;
  notes_read_at_ = now;
  Traffic traffic = take_own_traffic();
  Signals signals = among(heard_here);
  decltype(counted_) counted;
  for (const std::string& note : notes) {
    const std::optional<Testimony> testimony = Testimony::parse(note);
    if (!testimony) continue;
    counted[testimony->witness] = testimony->traffic;
    if (const auto before = counted_.find(testimony->witness); before != counted_.end()) {
      Traffic since = testimony->traffic;
      since.add(before->second, -1);
      // A replica that takes over may have an older note.
      if (std::ranges::all_of(Traffic::sums(), [&](auto sum) { return since.*sum >= 0; })) traffic.add(since);
    }
    for (const auto& [signal, sources] : testimony->signals) {
      for (const auto& [source, word] : sources.words) signals[signal].hear(source, word);
    }
  }
  counted_ = std::move(counted);
  for (auto& [signal, sources] : signals) sources.forget_silent(now);
  if (std::chrono::abs(now - stepped_at_) >= time_to_notice_a_step) governor_.follow(signals, now);
  governor_.learn(traffic, now);
}

bool Adapter::refresh() {
  const rules::Size size = governor_.size();
  return std::exchange(size_, size) != size;
}

}  // namespace penstock::engine
