#include "queue/shelf.hpp"

#include <fmt/core.h>

#include <utility>

namespace penstock::queue {
namespace {

using redis::Reply;

constexpr std::size_t max_batch_bytes = std::size_t{4} << 20U;
constexpr std::size_t wide = 7;
/// About what Redis needs for a waiting job, beside its payload.
constexpr std::size_t job_overhead = 400;
/// About what one call adds by putting 512 dead jobs back in line.
constexpr std::size_t redrive_bytes = 512 * job_overhead / 2;

std::int64_t integer_at(const Reply& reply, std::size_t index) {
  return index < reply.size() ? reply[index].integer().value_or(0) : 0;
}

std::optional<Micros> delay_at(const Reply& reply, std::size_t index) {
  const std::int64_t delay = integer_at(reply, index);
  return delay < 0 ? std::nullopt : std::optional{Micros{delay}};
}

Found read_found(const Reply& reply) {
  if (const std::optional<std::int64_t> position = reply.integer()) {
    if (*position == -1) return {Found::Kind::too_many};
    if (*position == -2) return {Found::Kind::too_much};
    if (*position < 0) return {Found::Kind::no_memory};
    return {Found::Kind::added, {.status = {.position = *position}}};
  }
  std::optional<Record> record = reply.size() == 0 ? std::nullopt : Record::read(reply[0].text());
  if (!record) return {Found::Kind::absent};
  record->status.position = integer_at(reply, 1);
  return {Found::Kind::present, std::move(*record)};
}

Haul read_haul(const Reply& reply) {
  Haul haul{{}, delay_at(reply, 1), delay_at(reply, 2), integer_at(reply, 3), integer_at(reply, 4)};
  const Reply taken = reply[0];
  constexpr std::size_t fields = 5;
  haul.items.reserve(taken.size() / fields);
  for (std::size_t at = 0; at + fields <= taken.size(); at += fields) {
    Haul::Item& item = haul.items.emplace_back();
    item.job.id = taken[at].text();
    item.readable = read_payload(taken[at + 1].text(), item.job);
    item.job.attempt = integer_at(taken, at + 2) + 1;
    item.needs_budget = taken[at + 3].text() == "b";
    item.has_lapsed = integer_at(taken, at + 4) > 0;
  }
  return haul;
}

std::vector<DeadJob> read_dead(const Reply& reply) {
  std::vector<DeadJob> jobs;
  for (std::size_t i = 0; i < reply.size(); ++i) {
    std::optional<Record> record = reply[i].size() == 3 ? Record::read(reply[i][2].text()) : std::nullopt;
    if (!record) continue;
    jobs.push_back({std::string{reply[i][0].text()}, Instant{Micros{integer_at(reply[i], 1)}}, record->size,
                    std::move(record->status)});
  }
  return jobs;
}

Counts read_counts(const Reply& reply) {
  return {integer_at(reply, 0), integer_at(reply, 1), integer_at(reply, 2),
          integer_at(reply, 3), integer_at(reply, 4), Micros{integer_at(reply, 5)}};
}

template <class Value>
redis::ReplyHandler reading(Value (*read)(const Reply&), Heard<Value> done) {
  return [read, done = std::move(done)](std::optional<Reply> reply) {
    done(reply ? std::optional{read(*reply)} : std::nullopt);
  };
}

}  // namespace

Shelf::Shelf(Link& link, Rule rule)
    : link_(link),
      rule_(std::move(rule)),
      keys_(keys_of(link.prefix(), rule_->name.text)),
      slot_(redis::slot_of(keys_.front())),
      adds_{"add", {link.loop(), [this] { send(adds_); }}},
      looks_{"look", {link.loop(), [this] { send(looks_); }}} {}

void Shelf::begin(redis::Arguments& arguments, std::string_view operation) const {
  arguments.begin(keys_.size());
  for (const std::string& key : keys_) arguments.add(key);
  arguments.add(operation);
  const QueueRule& rule = rule_->rule;
  const Micros latest = time_heard_ == Micros{0}
                            ? time_heard_
                            : time_heard_ + std::chrono::ceil<Micros>(Steady::now() - time_asked_);
  std::string settings;
  for (const std::int64_t number :
       {rule.max_length, rule.max_bytes, rule.max_in_flight, rule.max_age.value_or(Micros{0}).count(),
        rule.keep_done.count(), rule.keep_dead.count(), latest.count()}) {
    append_number(settings, number, wide);
  }
  arguments.add(settings);
}

void Shelf::run(std::size_t bytes, redis::ReplyHandler handler) {
  if (link_.headroom().probe_before(bytes, reading_, Steady::now())) probe(Headroom::size + bytes);
  call(arguments_, std::move(handler));
}

void Shelf::probe(std::size_t bytes) {
  link_.pipelined([&] {
    redis::Arguments arguments;
    begin(arguments, "fill");
    arguments.add(std::to_string(bytes));
    call(arguments, [](std::optional<Reply> /*nothing*/) {});
    begin(arguments, "measure");
    call(arguments, [](std::optional<Reply> /*nothing*/) {});
  });
}

/// The script answers with the operation's reply, the queue's time and the state of Redis's memory.
void Shelf::call(const redis::Arguments& arguments, redis::ReplyHandler handler) {
  link_.run(slot_, arguments,
            [this, asked = Steady::now(), inner = std::move(handler)](std::optional<Reply> reply) {
              if (!reply || reply->size() != 3) {
                inner(std::nullopt);
                return;
              }
              time_heard_ = Micros{integer_at(*reply, 1)};
              time_asked_ = asked;
              link_.headroom().hear(static_cast<Memory>(integer_at(*reply, 2)), reading_, asked);
              if (memory() != Memory::enough) {
                link_.complain(fmt::format(
                    "queue {} takes no new jobs and keeps no large results, as Redis is at or near "
                    "its maxmemory",
                    rule_->name.text));
              }
              inner((*reply)[0]);
            });
}

void Shelf::add(NewJob job, FoundCallback done) { enqueue(adds_, {std::move(job), std::move(done)}); }

void Shelf::look(std::string id, FoundCallback done) { enqueue(looks_, {{std::move(id)}, std::move(done)}); }

void Shelf::enqueue(Batcher& batcher, Request request) {
  batcher.waiting.push_back(std::move(request));
  if (!batcher.alarm.is_set() && batcher.sent.empty()) batcher.alarm.set_now();
}

void Shelf::send(Batcher& batcher) {
  if (batcher.waiting.empty() || !batcher.sent.empty()) return;
  begin(arguments_, batcher.operation);
  std::size_t bytes = 0;
  for (; !batcher.waiting.empty() && batcher.sent.size() < max_batch && bytes < max_batch_bytes;
       batcher.waiting.pop_front()) {
    auto& [job, done] = batcher.waiting.front();
    arguments_.add(job.id);
    if (&batcher == &adds_) {
      arguments_.add(std::string{text_of(job.line)}.append(text_of(job.print)));
      arguments_.add(job.payload);
      bytes += job.payload.size() + job_overhead;
    }
    batcher.sent.push_back(std::move(done));
  }
  run(bytes, [this, &batcher](std::optional<Reply> reply) {
    const std::vector<FoundCallback> callbacks = std::exchange(batcher.sent, {});
    send(batcher);
    const bool answered = reply && reply->size() == callbacks.size();
    for (std::size_t i = 0; i < callbacks.size(); ++i)
      callbacks[i](answered ? read_found((*reply)[i]) : Found{});
  });
}

void Shelf::work(std::span<const News> news, const Order& order, Heard<Haul> done) {
  begin(arguments_, "work");
  std::string word;
  append_number(word, static_cast<std::int64_t>(order.jobs), 2);
  append_number(word, static_cast<std::int64_t>(order.retries), 2);
  append_number(word, order.lease_time.count(), wide);
  word.append(text_of(order.lease)).append(text_of(order.taker)).append(text_of(order.returned));
  append_number(word, order.takes_a_turn ? 1 : 0, 1);
  arguments_.add(word);
  std::size_t bytes = 0;
  for (const News& one : news) {
    bytes += one.answer.size();
    word.assign(one.id).append(1, static_cast<char>(one.kind)).append(text_of(one.lease));
    append_number(word, one.attempts, 2);
    append_number(word, static_cast<std::int64_t>(one.cause), 1);
    append_number(word, one.wakes_line ? 1 : 0, 1);
    append_number(word, one.delay.count(), wide);
    arguments_.add(word.append(one.answer));
  }
  run(bytes, reading(read_haul, std::move(done)));
}

void Shelf::counts(Heard<Counts> done) {
  begin(arguments_, "counts");
  call(arguments_, reading(read_counts, std::move(done)));
}

void Shelf::dead(std::int64_t skip, std::int64_t count, Heard<std::vector<DeadJob>> done) {
  begin(arguments_, "dead");
  arguments_.add(std::to_string(skip));
  arguments_.add(std::to_string(skip + count - 1));
  call(arguments_, reading(read_dead, std::move(done)));
}

void Shelf::redrive(const std::string& id, std::int64_t died_by, Redriven so_far, Heard<Redriven> done) {
  begin(arguments_, "redrive");
  arguments_.add(id);
  arguments_.add(std::to_string(died_by));
  run(redrive_bytes, [this, so_far, done = std::move(done)](std::optional<Reply> reply) {
    if (!reply) {
      done(std::nullopt);
      return;
    }
    const Redriven total{so_far.jobs + integer_at(*reply, 0), integer_at(*reply, 1) == 1};
    if (integer_at(*reply, 2) == 1) {
      redrive({}, integer_at(*reply, 3), total, done);
    } else {
      done(total);
    }
  });
}

}  // namespace penstock::queue
