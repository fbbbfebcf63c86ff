// Many nodes that stall and die, callers that lose, repeat and delay their reports, and a dependency that
// comes and goes. PENSTOCK_TEST_SEEDS sets how many seeds it tries.
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <random>

#include "fleet.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;

constexpr int slots = 12;
constexpr int probes = 3;
constexpr Micros ttl = 1s;
constexpr const char* rules = R"(
  limits: {db: {concurrency: 12, ticket_ttl: 1s}, rate: {rate: 150/s, burst: 5}}
  breakers: {stock: {failure_rate: 40%, window: 2s, open_for: 500ms, max_open_for: 1s, probes: 3, ticket_ttl: 1s}}
  policies: {call: {limits: [db, rate], breaker: stock}})";

struct Seen {
  int busy = 0;
  int full_rounds = 0;
  int lapses = 0;
};

class Simulation {
 public:
  Simulation(int seed, Seen& seen) : random_(seed), seen_(seen) {}

  void run() {
    for (int spell = 0; spell < 5; ++spell) {
      const int percent_failing = std::array{0, 100, 0, 60, 100}.at(below(5));
      for (int tick = 0; tick < 400; ++tick) step(percent_failing, true);
    }
    // Every lost probe lapses, and the longest opening runs out, twice over.
    for (int tick = 0; tick < 900; ++tick) step(0, false);
    for (std::size_t node = 0; node < fleet_.size(); ++node) {
      for (int call = 0; call <= probes; ++call) {
        const Decision decision = fleet_[node].check("stock");
        ASSERT_TRUE(decision) << "node " << node << " is stuck";
        EXPECT_FALSE(stub_of(decision.ticket.detach()).passage->probe) << "node " << node << " is half open";
      }
    }
  }

 private:
  struct Call {
    std::string ticket;
    Instant lapses;
    std::optional<std::uint64_t> round;  ///< For a probe.
    bool released = false;
    bool used_probe = false;
  };

  int below(int bound) { return static_cast<int>(random_() % bound); }
  Fleet::Node& any_node() { return fleet_[below(static_cast<int>(fleet_.size()))]; }
  engine::Stub stub_of(const std::string& ticket) {
    return engine::Stub::parse(ticket, fleet_[0].engine().rules()).value();
  }
  [[nodiscard]] bool running(const Call& call) const { return !call.released && fleet_.now() < call.lapses; }

  void step(int percent_failing, bool faults) {
    if (faults && below(150) == 0) fleet_.replace(below(static_cast<int>(fleet_.size())));
    if (faults && below(40) == 0) any_node().stalled_until = fleet_.now() + 1ms * below(700);
    start_call(faults);
    while (!endings_.empty() && endings_.begin()->first <= fleet_.now()) {
      end_call(calls_[endings_.extract(endings_.begin()).mapped()], percent_failing, faults);
    }
    fleet_.advance(5ms);
  }

  void start_call(bool faults) {
    const Decision decision = any_node().check("call");
    const auto holders = std::ranges::count_if(calls_, [&](const Call& call) { return running(call); });
    if (decision.reason == Reason::busy) {
      ++seen_.busy;
      EXPECT_EQ(holders, slots) << "a slot has leaked";
    }
    if (!decision) return;
    EXPECT_LT(holders, slots);

    Call call{decision.ticket.detach(), fleet_.now() + ttl, std::nullopt};
    if (const engine::Passage passage = *stub_of(call.ticket).passage; passage.probe) {
      call.round = passage.epoch;
      const auto taken = std::ranges::count_if(calls_, [&](const Call& other) {
        return other.round == call.round && (other.used_probe || running(other));
      });
      EXPECT_LT(taken, probes);
      if (taken == probes - 1) ++seen_.full_rounds;
    }
    const bool lost = faults && below(25) == 0;
    const Micros latency = 1ms * below(faults && below(20) == 0 ? 1500 : 80);
    if (!lost) endings_.emplace(fleet_.now() + latency, calls_.size());
    calls_.push_back(std::move(call));
  }

  void end_call(Call& call, int percent_failing, bool faults) {
    const bool was_running = running(call);
    if (faults && below(10) == 0) {
      EXPECT_EQ(any_node().renew(call.ticket) == TicketStatus::ok, was_running);
      if (was_running) call.lapses = fleet_.now() + ttl;
      endings_.emplace(fleet_.now() + 1ms * below(300), &call - calls_.data());
      return;
    }
    Report report{below(100) < percent_failing ? Outcome::failure : Outcome::success};
    if (faults && below(15) == 0) report = below(20) == 0 ? Report::throttled(300ms) : Outcome::ignore;
    const TicketStatus status = any_node().report(call.ticket, report).status;
    EXPECT_EQ(status == TicketStatus::ok, was_running);
    if (status == TicketStatus::lapsed) ++seen_.lapses;
    call.released = true;
    call.used_probe |= was_running && report.outcome != Outcome::ignore;
    if (faults && below(10) == 0) endings_.emplace(fleet_.now() + 1ms * below(300), &call - calls_.data());
  }

  std::mt19937_64 random_;
  Seen& seen_;
  Fleet fleet_{rules, 8};
  std::vector<Call> calls_;
  std::multimap<Instant, std::size_t> endings_;
};

TEST(Simulation, NeverMoreSlotsOrProbesThanAllowedAndNeverStuck) {
  const char* asked = std::getenv("PENSTOCK_TEST_SEEDS");
  const int seeds = asked != nullptr ? std::stoi(asked) : 3;
  Seen seen;
  for (int seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message{} << "seed " << seed);
    Simulation{seed, seen}.run();
  }
  EXPECT_GT(seen.busy, seeds * 10);
  EXPECT_GT(seen.full_rounds, seeds * 2);
  EXPECT_GT(seen.lapses, seeds);
}

}  // namespace
}  // namespace penstock::tests
