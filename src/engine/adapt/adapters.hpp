#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <penstock/decision.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "engine/adapt/standing.hpp"
#include "engine/fleet_clock.hpp"
#include "engine/stub.hpp"
#include "store/board.hpp"
#include "store/outage/census.hpp"

namespace penstock::engine {

struct Job;

/// Where this node's limits with `adapt` stand. Thread-safe.
class Adapters {
 public:
  struct Refusal {
    bool unknown = false;  ///< No rule takes that signal; otherwise the request is at fault.
    std::string cause;
  };

  /// Without a census there is no fleet, no board, and no thread that calls post and hear. Limits then move
  /// when they are next asked about.
  Adapters(const FleetClock& clock, store::Census* census, Log log);
  ~Adapters();

  /// Before the rules come into force.
  void install(const rules::Rulebook& book);
  /// `limit` has `adapt`, and may belong to rules that have just been replaced.
  rules::Size size_of(const rules::Limit& limit);
  /// In order of name.
  std::vector<Standing> standings();

  /// `cpu` and `memory` are taken only in virtual time, where the machine is not read.
  std::optional<Refusal> signal(std::string_view name, std::string_view source, double value);

  // For a policy that learns. A look makes no lesson, and neither does a check that its breaker refuses.
  /// The job's plan has a claim for each limit that applies.
  Lesson begin(const Job& job);
  void note_decision(const Stub& stub, const Decision& decision);
  /// Once for each ticket with a lesson, on the node that takes its report.
  void note_report(const Stub& stub, const Report& report, Instant now);

  // For upkeep's thread, once in each round and after each exchange.
  /// Returns whether it wants news even if nobody has anything to post.
  bool post(store::Posting& posting);
  void hear(const store::Posting& posting, const std::optional<store::News>& news);
  /// The clock has stepped.
  void shift(algorithms::Micros step);

 private:
  struct Glimpse;
  struct State;
  class Lock;

  const Glimpse& glimpse(rules::Name limit);
  void catch_up_if_due();
  void hear_machine(std::string_view signal, std::optional<double> value);

  // These need the lock.
  bool take(std::string_view signal, std::uint64_t source, double value);
  void catch_up(Instant now);
  void steer_alone(Instant now);
  void refresh();

  const FleetClock& clock_;
  store::Census* census_;
  Log log_;
  /// Changes with any size. No other engine's has had the same.
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<Instant> steered_at_{Instant{}};
  std::mutex mutex_;
  std::unique_ptr<State> state_;
};

}  // namespace penstock::engine
