#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/desk.hpp"
#include "support/redis_server.hpp"

namespace penstock::tests {

using Micros = std::chrono::microseconds;

/// Real engines on one clock that the test moves, sharing a real Redis, or one engine on the memory store.
/// Nothing happens between calls, so a run can be repeated.
class Fleet {
 public:
  /// 2100-01-01. It is ahead of the real clock, by which Redis expires keys.
  static constexpr Instant start{std::chrono::seconds{4'102'444'800}};
  static constexpr std::size_t in_memory = 0;

  class Node {
   public:
    Node(Fleet& fleet, Micros clock_error);
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node();

    Decision check(std::string_view policy, Attributes attributes = {}, std::int64_t cost = 1,
                   store::Action action = store::Action::take);
    /// As text, the way that a ticket gets from one node to another.
    Receipt report(const std::string& ticket, const Report& report);
    /// For a ticket that this node gave.
    void finish(const Ticket& ticket, const Report& report);
    TicketStatus renew(const std::string& ticket);
    /// Checks, and reports if allowed. Returns whether it was.
    bool call(std::string_view policy, const Report& report, Attributes attributes = {});
    /// Gives or lifts orders.
    engine::Orders::Outcome change(std::vector<store::Pin> pins,
                                   std::size_t most_of_a_kind = engine::Orders::max_of_a_kind);
    void round();
    /// Runs the loop until `done`.
    void await(const std::function<bool()>& done);

    engine::Engine& engine() { return *engine_; }
    store::Lane& lane() { return *lane_; }

    std::vector<BreakerChange> changes;
    std::vector<std::string> log;
    /// It misses the rounds until then.
    Instant stalled_until{};

   private:
    std::unique_ptr<boost::asio::io_context> loop_;
    std::unique_ptr<engine::Engine> engine_;
    std::unique_ptr<store::Lane> lane_;
    std::unique_ptr<engine::Desk> desk_;
  };

  /// So that a busy machine is never taken for an absent Redis.
  static Options patient() { return {.store_timeout = std::chrono::seconds{30}}; }

  /// The nodes' clocks are all wrong, by seconds.
  Fleet(const std::string& yaml, std::size_t nodes, Options options = patient());

  Node& operator[](std::size_t index) { return *nodes_.at(index % nodes_.size()); }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  /// Kills it, with no chance to say anything, and starts another in its place.
  void replace(std::size_t index);
  void reload(const std::string& yaml);

  [[nodiscard]] Instant now() const { return now_; }
  /// Runs the rounds that fall due on the way.
  void advance(Micros time);
  /// Moves the clock with no rounds.
  void leap(Micros time) { next_round_ = now_ += time; }
  /// Moves Redis's clock alone.
  void step_redis_clock(Micros step) { redis_clock_error_ += step; }
  /// Long enough for whatever has happened to be judged, and known on every node.
  void settle() { advance(std::chrono::milliseconds{250}); }

  support::RedisServer& redis() { return redis_.value(); }
  /// Each returns once every node has noticed.
  void kill_redis();
  void await_redis(bool answering);

 private:
  Instant now_ = start;
  Instant next_round_ = start;
  Micros redis_clock_error_{0};
  std::shared_ptr<const rules::Rulebook> book_;
  Options options_;
  std::optional<support::RedisServer> redis_;
  std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace penstock::tests
