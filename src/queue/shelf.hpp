#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "queue/accounts.hpp"
#include "queue/format.hpp"
#include "queue/link.hpp"
#include "rules/queue.hpp"

namespace penstock::queue {

using algorithms::Micros;
using redis::Steady;

/// A queue's rule, which keeps its rulebook alive.
using Rule = std::shared_ptr<const rules::Queue>;
inline Rule share(const rules::Queue& queue) { return {queue.defaults.book->shared_from_this(), &queue}; }

struct NewJob {
  std::string id{};
  Mark line{};
  Mark print{};
  std::string payload{};
};

/// What Redis said of one job that was added or looked up.
struct Found {
  enum class Kind : std::uint8_t { unanswered, absent, present, added, too_many, too_much, no_memory };

  Kind kind = Kind::unanswered;
  Record record{};
};

/// What became of a job that was taken. The script knows the letters.
struct News {
  enum class Kind : char {
    started = 's',
    put_back = 'w',          ///< In its place. With a delay, its line sleeps.
    unheard = 'u',           ///< As if its lease had lapsed.
    sent_to_the_back = 'l',  ///< After the delay.
    retry = 'b',             ///< After the delay.
    done = 'd',
    dead = 'x',
  };

  std::string id{};
  Mark lease{};
  Kind kind = Kind::put_back;
  std::int64_t attempts = 0;  ///< Spent.
  Micros delay{0};
  Cause cause = Cause::none;
  bool wakes_line = false;
  std::string answer{};  ///< Empty keeps the last. For a job that is put back it is the line that the rules
                         ///< now give it.
};

struct Order {
  std::size_t jobs = 0;
  std::size_t retries = 0;  ///< How many of them may be retries that have fallen due.
  Mark lease{};
  Micros lease_time{0};
  Mark taker{};     ///< Zeros leave it uncounted.
  Mark returned{};  ///< The lease of a haul that has been cleared, which ends this taker's turn.
  bool takes_a_turn = false;
};

struct Haul {
  struct Item {
    Job job{};
    bool readable = false;
    bool needs_budget = false;
    bool has_lapsed = false;
  };

  std::vector<Item> items{};
  /// How soon another order might get more, of any job or of retries. Empty if nothing is in sight.
  std::optional<Micros> next_work{};
  std::optional<Micros> next_retry{};
  std::int64_t takers = 0;
  std::int64_t result_bytes = 0;
};

/// One queue in Redis: the script's operations, in C++ terms. Each calls back once, later. Whatever is added
/// or looked up while one call is in flight goes into the next.
class Shelf {
 public:
  static constexpr std::size_t max_batch = 256;
  using FoundCallback = std::function<void(Found)>;

  Shelf(Link& link, Rule rule);
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;

  [[nodiscard]] const Rule& rule() const { return rule_; }
  void follow(Rule rule) { rule_ = std::move(rule); }
  [[nodiscard]] const std::string& bell_key() const { return keys_.back(); }
  /// As of the last reply.
  [[nodiscard]] Memory memory() const { return reading_.memory; }

  void add(NewJob job, FoundCallback done);
  void look(std::string id, FoundCallback done);
  /// At most `max_batch` of each. News can be sent twice.
  void work(std::span<const News> news, const Order& order, Heard<Haul> done);

  void counts(Heard<Counts> done);
  void dead(std::int64_t skip, std::int64_t count, Heard<std::vector<DeadJob>> done);
  /// An empty id stands for all that are dead now.
  void redrive(const std::string& id, Heard<Redriven> done) { redrive(id, 0, {}, std::move(done)); }

 private:
  struct Request {
    NewJob job;
    FoundCallback done;
  };
  struct Batcher {
    std::string_view operation;
    redis::Alarm alarm;
    std::deque<Request> waiting{};
    std::vector<FoundCallback> sent{};
  };

  static void enqueue(Batcher& batcher, Request request);
  void send(Batcher& batcher);
  void begin(redis::Arguments& arguments, std::string_view operation) const;
  /// Sends `arguments_`, for an operation that may store `bytes` more in Redis.
  void run(std::size_t bytes, redis::ReplyHandler handler);
  void probe(std::size_t bytes);
  void call(const redis::Arguments& arguments, redis::ReplyHandler handler);
  void redrive(const std::string& id, std::int64_t died_by, Redriven so_far, Heard<Redriven> done);

  Link& link_;
  Rule rule_;
  std::vector<std::string> keys_;
  redis::Slot slot_;
  redis::Arguments arguments_;
  Headroom::Reading reading_;
  /// The queue's time in the last reply, or zero, and when that call was sent. See script/clock.lua.
  Micros time_heard_{0};
  Steady::time_point time_asked_;
  Batcher adds_;
  Batcher looks_;
};

}  // namespace penstock::queue
