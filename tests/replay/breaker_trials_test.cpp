// Generated traces through `penstock replay`, with the default tests and with the plain ratio. It prints the
// figures of docs/breakers.md. PENSTOCK_TEST_SEEDS multiplies the number and length of the traces.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>

#include "replay/trace/timestamp.hpp"
#include "support/process.hpp"

namespace penstock {
namespace {

using nlohmann::json;
using FailureRate = std::function<double(double seconds)>;

constexpr double never = std::numeric_limits<double>::infinity();

class BreakerTrials : public testing::Test {
 protected:
  /// Calls arrive at random, and fail independently.
  void generate(double calls_per_second, double seconds, const FailureRate& failure_rate) {
    std::string trace = "time,outcome\n";
    std::exponential_distribution gap{calls_per_second};
    double time = gap(random);
    while (time < seconds) {
      const bool failed = std::bernoulli_distribution{failure_rate(time)}(random);
      fmt::format_to(std::back_inserter(trace), "{:.6f},{}\n", time, failed ? "failure" : "success");
      time += gap(random);
    }
    file = scratch.write("trace.csv", trace);
  }

  json replay(const std::string& policy, std::vector<std::string> options = {"--json"}) {
    options.insert(options.begin(), {PENSTOCK_BINARY, "replay", "--rules", rules, "--policy", policy, file});
    return json::parse(support::run(options).out);
  }

  /// The sorted delays from the start of the trouble to the first opening, for the default and the plain
  /// test.
  std::array<std::vector<double>, 2> times_to_open(double calls_per_second, double failing, double lasting) {
    std::array<std::vector<double>, 2> times;
    for (int trial = 0; trial < 3 * scale; ++trial) {
      const double start = 10 + std::uniform_real_distribution{}(random);
      generate(calls_per_second, start + (calls_per_second > 10 ? 8 : 60),
               [&](double time) { return time >= start && time < start + lasting ? failing : 0; });
      for (const bool plain : {false, true}) {
        const json openings = replay(plain ? "plain" : "default")["first_openings"];
        const auto seconds = [](const std::string& time) {
          return std::chrono::duration<double>{replay::parse_time(time, {})->time_since_epoch()}.count();
        };
        times.at(plain ? 1 : 0).push_back(openings.empty() ? never : seconds(openings[0]["time"]) - start);
      }
    }
    for (std::vector<double>& delays : times) std::ranges::sort(delays);
    const auto summary = [](const std::vector<double>& delays) {
      return fmt::format("median {:.2f} s, longest {:.2f} s", delays[delays.size() / 2], delays.back());
    };
    fmt::print("{}/s, {:.0f}% failing for {} s. Plain: {}. Default: {}.\n", calls_per_second, failing * 100,
               lasting, summary(times[1]), summary(times[0]));
    return times;
  }

  const char* asked = std::getenv("PENSTOCK_TEST_SEEDS");
  int scale = asked != nullptr ? std::stoi(asked) : 1;
  std::mt19937_64 random{1};
  support::Scratch scratch;
  std::string file;
  std::string rules = scratch.write("rules.yaml", R"(
    limits: {db: {concurrency: 1, ticket_ttl: 5s}}
    breakers:
      default: {failure_rate: 30%}
      plain: {failure_rate: 30%, confidence: off}
      touchy: {min_calls: 2, confidence: off, slow_call: 1s, per: ip})");
};

TEST_F(BreakerTrials, NoiseOpensItFiftyTimesLessOftenThanAPlainRatio) {
  const int hours = 3 * scale;
  for (const auto& [calls_per_second, failing] : {std::pair{3.0, 0.15}, {5.0, 0.2}}) {
    generate(calls_per_second, hours * 3600, [rate = failing](double /*time*/) { return rate; });
    const int plain = replay("plain")["breaker_openings"];
    const int ours = replay("default")["breaker_openings"];
    fmt::print("{}/s, {:.0f}% failing, openings in {} h. Plain: {}. Default: {}.\n", calls_per_second,
               failing * 100, hours, plain, ours);
    EXPECT_GE(plain, 50 * std::max(ours, 1));
  }
}

TEST_F(BreakerTrials, AtAThousandASecondItCatchesAnOutageSoonerAndIgnoresABlip) {
  for (const double failing : {1.0, 0.45}) {
    const auto [ours, plain] = times_to_open(1000, failing, never);
    EXPECT_LE(ours.back(), 1.2);
    EXPECT_GT(plain.front(), 2.5);
  }
  EXPECT_EQ(times_to_open(1000, 1, 0.5)[0].front(), never);
}

TEST_F(BreakerTrials, AtLowTrafficItIsSlowerButDoesOpen) {
  EXPECT_LT(times_to_open(3, 1, never)[0].back(), 12);
  EXPECT_LT(times_to_open(1, 1, never)[0].back(), 45);
}

TEST_F(BreakerTrials, ARequestIsReportedItsLatencyLater) {
  file = scratch.write("trace.csv",
                       "time,latency_ms\n0,1500.5\n1.5004,0\n1.5005,9000\n6.5004,\n6.5005,\n7,soon\n");
  const std::string decisions = scratch.path() / "decisions.csv";
  EXPECT_EQ(replay("db", {"--json", "--decisions", decisions})["skipped"], 1);
  EXPECT_THAT(
      support::read_file(decisions),
      testing::EndsWith(
          "\n2,1,ok,db,0,0,0\n3,0,busy,db,0,100,0\n4,1,ok,db,0,0,0\n5,0,busy,db,0,100,0\n6,1,ok,db,0,0,0\n"));
}

TEST_F(BreakerTrials, OutcomesComeFromAColumnOrAStatus) {
  const auto envoy = [](const char* status, const char* duration) {
    return fmt::format("[2027-01-02T09:06:27Z] \"GET / HTTP/2\" {} - 0 0 {} 1 \"10.0.0.1\" \"-\"\n", status,
                       duration);
  };
  const std::pair<std::string, int> rows[] = {
      {"time,ip,Outcome\n1,a,OK\n2,a,Failed\n", 1},
      {"time,ip,outcome,status\n1,a,ignore,500\n2,a,failure,500\n", 0},
      {"time,ip,outcome\n1,a,throttled\n", 1},
      {"time;ip;status;Latency (ms)\n1;a;200;1000,5\n2;a;404;1\n", 1},
      {"a - - [02/Jan/2027:09:06:27 +0000] \"GET /\" 200 1\na - - [02/Jan/2027:09:06:27 +0000] \"GET /\" 502 "
       "1\n",
       1},
      {envoy("200", "1000") + envoy("429", "3"), 0},
      {envoy("200", "1001") + envoy("200", "3"), 1},
      {envoy("0", "1") + envoy("0", "3"), 1},
  };
  for (const auto& [trace, openings] : rows) {
    file = scratch.write("trace", trace);
    const json report = replay("touchy");
    EXPECT_EQ(report["breaker_openings"], openings) << trace;
    EXPECT_EQ(report["skipped"], 0) << trace;
  }
  file = scratch.write("trace", "time,ip\n1,a\n");
  EXPECT_THAT(replay("touchy")["warnings"].dump(),
              testing::AllOf(testing::HasSubstr("an outcome"), testing::HasSubstr("a latency_ms")));
}

}  // namespace
}  // namespace penstock
