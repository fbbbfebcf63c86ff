#include "store/redis/batcher.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace penstock::store {
namespace {

using namespace std::chrono_literals;
using redis::Status;

/// A task is answered this long after the timeout at the latest. The wait lets silence be seen as an outage.
constexpr std::chrono::milliseconds grace = 30ms;
/// The longest that a task waits for the calls ahead of it, if the throttle has room. It is well within
/// `grace`.
constexpr std::chrono::milliseconds gathering_time = 10ms;
/// After an error, a server is given no delivery for this long.
constexpr std::chrono::milliseconds rest_after_error = 200ms;
/// What a call costs Redis, in keys.
constexpr std::size_t weight_of_a_call = 4;
/// How long after TRYAGAIN a tag's keys go one to a call.
constexpr std::chrono::milliseconds moving_time = 500ms;
/// An idle lane has no call that could show that an error has passed.
constexpr std::chrono::seconds error_memory{1};
constexpr std::size_t spare_for_a_server = 8;

const redis::Script& script() {
  static const redis::Script script{step_script()};
  return script;
}

}  // namespace

Batcher::Batcher(RedisStore& store, redis::Loop& loop, Listener& listener)
    : store_(store),
      listener_(listener),
      timeout_(store.settings().access.timeout),
      turn_(loop, [this] { take_turn(); }),
      gathering_(loop, [this] { send_what_has_gathered(); }),
      deadline_(loop, [this] { end_what_is_overdue(); }),
      client_(loop, store.settings().access, script(), *this) {
  for (std::size_t tag = 0; tag < tag_count; ++tag) {
    tags_[tag].slot = redis::slot_of(text_of(static_cast<Tag>(tag)));
  }
  store_.report(health());
}

bool Batcher::add(const Task& task, Recipient& recipient) {
  const Tag tag = client_.is_cluster() ? tag_of(task.keys.front()) : 0;
  const redis::Client::Route way = route(tag);
  if (!is_usable(way.status)) return false;

  const bool awaited{recipient};
  Parcel* parcel = tags_[tag].open(task.urgent);
  const bool one_key = tags_[tag].moving_until.has_value();
  const bool joins = parcel != nullptr && (!one_key || parcel->batch.has_only_the_like_of(task)) &&
                     parcel->batch.add(task, recipient);
  if (!joins) {
    parcel = &open_parcel(tag, task.urgent, way.server);
    parcel->batch.add(task, recipient);
  }
  ++size_;
  parcel->since = std::min(parcel->since, task.since);
  if (!deadline_.is_set()) deadline_.set(parcel->since + timeout_ + grace);

  Queue& queue = *parcel->queue;
  if (parcel->batch.weight() >= std::min(Batch::max_weight, queue.throttle.allowance())) close(*parcel);
  // Spread over many tags, a flood fills no parcel for a long time.
  const bool plenty = ++queue.added_since_sending >= queue.throttle.allowance();
  if (!joins || plenty || !is_open(*parcel)) send_what_is_due(queue, plenty && queue.in_flight.empty());
  // Requests that the loop has read but not yet handled can still join.
  queue.hurried |= !awaited;
  if (queue.in_flight.empty() || queue.hurried) {
    request_turn();
  } else if (!gathering_.is_set()) {
    gathering_.set(Steady::now() + gathering_time);
  }
  return true;
}

Batcher::Readiness Batcher::readiness(Tag tag) {
  if (!client_.is_cluster()) tag = 0;
  const redis::Client::Route way = route(tag);
  // While a slot moves, no call can have both a counter's key and that of its id.
  if (!is_usable(way.status) || is_moving(tag)) return Readiness::unreachable;
  if (way.server >= queues_.size()) return Readiness::ready;
  const Queue& queue = queues_[way.server];
  const bool failing =
      queue.last_call.status != Status::ready && Steady::now() < queue.failed_at + rest_after_error;
  return failing ? Readiness::failing : Readiness::ready;
}

void Batcher::deliver(const Delivery& delivery) {
  if (delivering_.contains(delivery.id.number)) return;
  const std::vector<Write> writes = store_.fallback()->due_writes(delivery);
  if (writes.empty()) {
    store_.fallback()->close_call(delivery.id);
    return;
  }
  delivering_.insert(delivery.id.number);
  const Tag tag = tag_for(delivery.id.key);
  Parcel& parcel = open_parcel(tag, true, route(tag).server);
  close(parcel);
  parcel.id = delivery.id;
  parcel.is_delivery = true;
  Recipient nobody;
  // All fit: they come from one batch, or from balances, of which a key has one.
  for (const Write& write : writes) parcel.batch.add(Task::of(write), nobody);
  size_ += parcel.batch.size();
  if (!deadline_.is_set()) deadline_.set(parcel.since + timeout_ + grace);
  parcel.queue->hurried = true;
  request_turn();
}

bool Batcher::is_moving(Tag tag) {
  std::optional<Steady::time_point>& until = tags_[tag].moving_until;
  if (until && Steady::now() > *until) until.reset();
  return until.has_value();
}

Batcher::Parcel& Batcher::open_parcel(Tag tag, bool urgent, redis::Servers::Id server) {
  while (queues_.size() <= server) queues_.emplace_back(timeout_ / 4);
  Queue& queue = queues_[server];
  if (spare_.empty()) spare_.emplace_back(store_);
  Parcel& parcel = spare_.front();
  queue.unsent(urgent).splice(queue.unsent(urgent).end(), spare_, spare_.begin());
  parcel.urgent = urgent;
  parcel.tag = tag;
  parcel.queue = &queue;
  parcel.since = Steady::now();
  parcel.id.reset();
  parcel.is_delivery = parcel.abandoned = parcel.late = false;
  tags_[tag].open(urgent) = &parcel;
  return parcel;
}

void Batcher::close(const Parcel& parcel) {
  if (is_open(parcel)) tags_[parcel.tag].open(parcel.urgent) = nullptr;
}

void Batcher::request_turn() {
  if (!turn_.is_set()) turn_.set_now();
}

void Batcher::take_turn() {
  for (Queue& queue : queues_) {
    send_what_is_due(queue, std::exchange(queue.hurried, false) || queue.in_flight.empty());
  }
  Parcels ending;
  ending.swap(set_aside_);
  for (Parcel& parcel : ending) {
    end(parcel, route(parcel.tag).status == Status::ready ? Mishap::overload : Mishap::away, Fate::not_run);
  }
  recycle(ending);
}

std::optional<Batcher::Parcels::iterator> Batcher::next_due(Queue& queue, bool even_if_open) {
  const auto is_due = [&](const Parcels& unsent) {
    return !unsent.empty() && (even_if_open || !is_open(unsent.front()));
  };
  if (!is_due(queue.ordinary) && !is_due(queue.urgent)) return std::nullopt;
  const auto next = queue.unsent(!queue.urgent.empty()).begin();
  if (queue.weight_in_flight >= queue.throttle.allowance() || route(next->tag).status == Status::connecting) {
    return std::nullopt;
  }
  return next;
}

void Batcher::send_what_is_due(Queue& queue, bool even_if_open) {
  if (!next_due(queue, even_if_open)) return;
  const Steady::time_point now = Steady::now();
  client_.pipelined([&] {
    while (const std::optional<Parcels::iterator> next = next_due(queue, even_if_open)) {
      // What is sent needs time for its reply, or a flood would have Redis work only on answers that are
      // late.
      const Parcel& parcel = **next;
      const bool in_time = now - parcel.since < (parcel.urgent ? timeout_ : timeout_ * 3 / 4);
      if (in_time && route(parcel.tag).status == Status::ready) {
        send(*next, now);
      } else {
        set_aside(*next);
      }
    }
  });
}

void Batcher::send(Parcels::iterator parcel, Steady::time_point now) {
  close(*parcel);
  Queue& queue = *parcel->queue;
  queue.in_flight.splice(queue.in_flight.end(), queue.unsent(parcel->urgent), parcel);
  queue.weight_in_flight += parcel->batch.weight() + weight_of_a_call;
  queue.added_since_sending = 0;
  parcel->sent_at = now;

  if (parcel->batch.must_arrive() && !parcel->id && !is_moving(parcel->tag))
    parcel->id = store_.fallback()->open_call(parcel->tag);
  const RedisStore::Settings& settings = store_.settings();
  const TagState& tag = tags_[parcel->tag];
  parcel->batch.write_arguments(
      arguments_, {settings.prefix, client_.is_cluster()},
      {parcel->id, tag.latest_time, settings.clock ? std::optional{settings.clock()} : std::nullopt});
  client_.run(
      script(), tag.slot, arguments_,
      [this, parcel](std::optional<redis::Reply> reply) { hear(parcel, reply); },
      [this, parcel] { hear_silence(parcel); });
}

void Batcher::hear_silence(Parcels::iterator parcel) {
  Queue& queue = *parcel->queue;
  queue.late.splice(queue.late.end(), queue.in_flight, parcel);
  queue.weight_in_flight -= parcel->batch.weight() + weight_of_a_call;
  parcel->late = true;
  queue.throttle.hear_silence();
  store_.report(health());
  abandon(*parcel, Mishap::away);
}

void Batcher::hear(Parcels::iterator parcel, std::optional<redis::Reply> reply) {
  if (!reply && !parcel->late) hear_silence(parcel);
  Queue& queue = *parcel->queue;
  // On no list while its listener runs, as that may add more.
  Parcels ending;
  ending.splice(ending.end(), parcel->late ? queue.late : queue.in_flight, parcel);
  if (!parcel->late) queue.weight_in_flight -= parcel->batch.weight() + weight_of_a_call;
  send_what_is_due(queue, queue.in_flight.empty());

  // A number in place of decisions says that a call with the same id has run.
  if (reply && (parcel->batch.understands(*reply) || (parcel->id && reply->integer()))) {
    hear_decisions(*parcel, *reply);
  } else if (reply) {
    hear_error(*parcel, *reply);
  }
  recycle(ending);
}

void Batcher::hear_decisions(Parcel& parcel, redis::Reply reply) {
  Queue& queue = *parcel.queue;
  Batch& batch = parcel.batch;
  const bool has_decisions = !reply.integer();
  Steady::duration travel{0};
  if (has_decisions) {
    const Steady::time_point now = Steady::now();
    const Instant ran = batch.decide(reply);
    tags_[parcel.tag].latest_time = std::max(tags_[parcel.tag].latest_time, ran);
    store_.fallback()->clock().observe(parcel.sent_at, ran, now);
    if (!parcel.late)
      travel = now - parcel.sent_at - queue.throttle.hear(batch.weight(), parcel.sent_at, ran, now);
    workload_.batch_sizes.add(batch.size());
    workload_.round_trip_micros.add(std::chrono::ceil<algorithms::Micros>(now - parcel.sent_at).count());
  } else {
    batch.forget_last_known();
  }
  note(queue, parcel.tag, "");
  if (parcel.id) store_.fallback()->close_call(*parcel.id);
  if (parcel.is_delivery) {
    delivering_.erase(parcel.id->number);
    listener_.on_delivered();
  } else if (has_decisions) {
    listener_.on_decided(batch, travel);
  }
}

void Batcher::hear_error(Parcel& parcel, redis::Reply reply) {
  // Waiting would not help a slot that is moving: keys that do not exist yet count as not having moved.
  const bool moving = reply.text().starts_with("TRYAGAIN");
  if (moving) {
    tags_[parcel.tag].moving_until = Steady::now() + moving_time;
  } else {
    note(*parcel.queue, parcel.tag, reply.is_error() ? reply.text() : "its reply is not the script's");
    parcel.batch.lose();
  }
  // The outbox has an abandoned parcel's writes.
  if (parcel.abandoned && parcel.id) return;
  if (parcel.id && !parcel.is_delivery) store_.fallback()->close_call(*parcel.id);
  end(parcel, moving ? Mishap::moving : Mishap::away, Fate::not_run);
}

void Batcher::note(Queue& queue, Tag tag, std::string_view error) {
  if (!error.empty()) queue.failed_at = Steady::now();
  if (error == queue.last_call.cause) return;
  queue.last_call = {error.empty() ? Status::ready : Status::away, std::string{error},
                     client_.place_of(tags_[tag].slot)};
  store_.report(health());
}

redis::Health Batcher::health() const {
  redis::Health worst = client_.health();
  for (const Queue& queue : queues_) {
    if (queue.last_call.status > worst.status && Steady::now() < queue.failed_at + error_memory)
      worst = queue.last_call;
  }
  return worst;
}

void Batcher::on_change() {
  std::vector<bool> serving(queues_.size());
  for (const TagState& tag : tags_) {
    const redis::Client::Route way = client_.route(tag.slot);
    if (way.status == Status::ready && way.server < serving.size()) serving[way.server] = true;
  }
  for (std::size_t server = 0; server < queues_.size(); ++server) {
    if (!serving[server]) queues_[server].last_call = {};
  }
  // A dropped connection is no news unless it costs an answer.
  if (const redis::Health now = health(); now.status != Status::connecting) store_.report(now);
  request_turn();
}

void Batcher::on_greeted(const redis::Address& server, const redis::Greeting::Facts& facts) {
  if (!facts.eviction_policy.empty()) store_.warn_of_eviction(server, facts.eviction_policy);
}

void Batcher::send_what_has_gathered() {
  const Steady::time_point now = Steady::now();
  Steady::time_point next = Steady::time_point::max();
  for (Queue& queue : queues_) {
    for (const Parcels* unsent : {&queue.urgent, &queue.ordinary}) {
      for (const Parcel& parcel : *unsent) {
        if (parcel.since + gathering_time <= now) {
          close(parcel);
        } else {
          next = std::min(next, parcel.since + gathering_time);
        }
      }
    }
    send_what_is_due(queue, false);
  }
  if (next != Steady::time_point::max()) gathering_.set(next);
}

void Batcher::end_what_is_overdue() {
  const Steady::time_point too_old = Steady::now() - timeout_ - grace;
  Steady::time_point oldest = Steady::time_point::max();
  std::vector<Parcel*> overdue;
  for (Queue& queue : queues_) {
    for (Parcels* parcels : {&queue.urgent, &queue.ordinary, &queue.in_flight}) {
      for (auto next = parcels->begin(); next != parcels->end();) {
        const auto parcel = next++;
        if (parcel->since > too_old) {
          oldest = std::min(oldest, parcel->since);
        } else if (parcels != &queue.in_flight) {
          set_aside(parcel);
        } else {
          overdue.push_back(&*parcel);
        }
      }
    }
  }
  if (oldest != Steady::time_point::max()) deadline_.set(oldest + timeout_ + grace);
  for (Parcel* parcel : overdue) abandon(*parcel, Mishap::overload);
}

void Batcher::set_aside(Parcels::iterator parcel) {
  close(*parcel);
  set_aside_.splice(set_aside_.end(), parcel->queue->unsent(parcel->urgent), parcel);
  request_turn();
}

void Batcher::abandon(Parcel& parcel, Mishap mishap) {
  if (std::exchange(parcel.abandoned, true)) return;
  parcel.batch.lose();
  if (parcel.id && !parcel.is_delivery)
    store_.fallback()->keep_call({*parcel.id, parcel.batch.writes_that_must_arrive()});
  end(parcel, mishap, Fate::unknown);
}

void Batcher::end(Parcel& parcel, Mishap mishap, Fate fate) {
  if (parcel.is_delivery) {
    delivering_.erase(parcel.id->number);
    return;
  }
  for (std::size_t i = 0; i < parcel.batch.size(); ++i) {
    Task task = parcel.batch.task(i);
    task.since = parcel.since;
    Recipient recipient = std::exchange(parcel.batch.recipient(i), {.was_degraded = mishap == Mishap::away});
    const bool is_kept = fate == Fate::unknown && parcel.id && task.must_arrive();
    listener_.on_mishap(task, recipient, mishap, is_kept ? Fate::in_outbox : fate);
  }
}

void Batcher::recycle(Parcels& parcels) {
  for (const Parcel& parcel : parcels) size_ -= parcel.batch.size();
  const std::size_t max_spare =
      (spare_for_a_server * queues_.size()) + (client_.is_cluster() ? 2 * tag_count : 0);
  while (!parcels.empty() && spare_.size() < max_spare) {
    parcels.front().batch.clear();
    spare_.splice(spare_.begin(), parcels, parcels.begin());
  }
}

}  // namespace penstock::store
