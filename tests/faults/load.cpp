#include "load.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <utility>

#include "support/process.hpp"

namespace penstock::tests {
namespace {

constexpr int group_size = 8;
constexpr int group_limit = 5;
constexpr int own_limit = 1000;
/// Under a sanitizer the nodes are short of CPU, and can only be held to not hanging.
constexpr int slack_ms = PENSTOCK_SANITIZED == 1 ? 5000 : 0;

constexpr const char* rules = R"(
limits:
  own: {rate: 1000/366day, per: [group, id]}
  own-log: {rate: 1000/day, per: [group, id], algorithm: sliding-log}
  group: {rate: 5/366day, per: group}
  tokens: {rate: 1000000/366day, algorithm: sliding-window}
  own-tokens: {rate: 1000000/366day, algorithm: fixed-window, starts: first-request, per: group}
policies:
  spend: {limits: [tokens, own-tokens]}
  all: {limits: [own, own-log, group]}
)";

AttributeList attributes_of(std::int64_t id) { return {{"id", id}, {"group", id / group_size}}; }

}  // namespace

Log Journal::log() {
  return [this](LogLevel /*level*/, std::string_view message) {
    const std::scoped_lock lock{mutex_};
    text_.append(message).append("\n");
  };
}

std::string Journal::text() const {
  const std::scoped_lock lock{mutex_};
  return text_;
}

Load::Load(Options options) : options_(std::move(options)) {
  options_.log = journal_.log();
  for (std::optional<Engine>& node : nodes_) node.emplace(Rules::parse(rules), options_);
  threads_.emplace_back([this] { watch_for_stalls(); });
  threads_.emplace_back([this] {
    for (; !stopping_; std::this_thread::sleep_for(1ms)) check(0, true);
  });
  threads_.emplace_back([this] {
    for (; !stopping_; std::this_thread::sleep_for(3ms), ++charges_made_)
      charges_acknowledged_ += nodes_[0]->policy("spend").charge(attributes_of(0)) ? 1 : 0;
  });
  threads_.emplace_back([this] {
    for (; !stopping_; std::this_thread::sleep_for(5ms)) {
      for (int i = 0; i < 8 && unanswered_ < 32; ++i) check(1, false);
    }
  });
  await_both("shared decisions",
             [](const Progress& now, const Progress&) { return now.since_degraded >= 50; });
}

void Load::check(std::size_t node, bool blocking) {
  const Policy all = nodes_[node]->policy("all");
  const std::int64_t id = next_id_++;
  ++unanswered_;
  const auto done = [this, node, id, start = Steady::now()](const Decision& decision) {
    record(node, id, start, decision);
  };
  if (blocking) {
    done(all.check(attributes_of(id)));
  } else {
    all.check_async(attributes_of(id), done);
  }
}

void Load::record(std::size_t node, std::int64_t id, Steady::time_point start, const Decision& decision) {
  const bool shared = !decision.degraded && decision.reason != Reason::unavailable;
  const Answer answer{id, {start, Steady::now()}, decision.allowed, shared, decision.degraded};
  --unanswered_;
  const std::scoped_lock lock{mutex_};
  answers_.push_back(answer);
  Progress& progress = progress_[node];
  ++progress.answers;
  progress.degraded += decision.degraded ? 1 : 0;
  progress.since_degraded = decision.degraded ? 0 : progress.since_degraded + 1;
}

/// A thread that only sleeps shows when the machine had no time for this process.
void Load::watch_for_stalls() {
  while (!stopping_) {
    const Steady::time_point due = Steady::now() + 2ms;
    std::this_thread::sleep_until(due);
    const Steady::time_point woken = Steady::now();
    const std::scoped_lock lock{mutex_};
    if (woken - due > 1ms) stalls_.push_back({due, woken});
  }
}

Load::Steady::duration Load::unexplained(Span span) const {
  Steady::duration length = span.end - span.start;
  // A thread with work to do waits longer for its turn than one that has just slept.
  for (const Span& stall : stalls_) {
    if (stall.start < span.end && stall.end > span.start) length -= 3 * (stall.end - stall.start);
  }
  return length;
}

template <class Condition>
void Load::await_both(const char* what, Condition condition) {
  std::unique_lock first{mutex_};
  const std::array<Progress, 2> before = progress_;
  first.unlock();
  const auto both = [&] {
    const std::scoped_lock lock{mutex_};
    return condition(progress_[0], before[0]) && condition(progress_[1], before[1]);
  };
  EXPECT_TRUE(support::eventually(both)) << "waiting for " << what << "\n" << log();
}

void Load::go_on(int answers) {
  await_both("answers", [&](const Progress& now, const Progress& before) {
    return now.answers >= before.answers + answers;
  });
}

void Load::expect_degraded() {
  await_both("degraded answers", [](const Progress& now, const Progress&) { return now.degraded > 0; });
  go_on();
}

void Load::expect_recovery() {
  const Steady::time_point serving = Steady::now();
  await_both("recovery", [](const Progress& now, const Progress& before) {
    return std::min(now.since_degraded, now.answers - before.answers) >= 100;
  });
  const std::scoped_lock lock{mutex_};
  Steady::time_point resumed = serving;
  for (const Answer& answer : answers_) {
    if (answer.degraded) resumed = std::max(resumed, answer.time.start);
  }
  testing::Test::RecordProperty("resumed_ms", static_cast<int>((resumed - serving) / 1ms));
  EXPECT_LE(unexplained({serving, resumed}) / 1ms, 2000 + slack_ms) << log();
}

int Load::verify(State state) {
  stop();
  EXPECT_EQ(std::ssize(answers_), next_id_);
  Steady::duration slowest{0};
  Steady::duration slowest_unexplained{0};
  std::map<std::int64_t, int> admitted;
  int most_admitted = 0;
  for (const Answer& answer : answers_) {
    const Steady::duration length = answer.time.end - answer.time.start;
    slowest = std::max(slowest, length);
    if (length > options_.store_timeout)
      slowest_unexplained = std::max(slowest_unexplained, unexplained(answer.time));
    if (answer.allowed) most_admitted = std::max(most_admitted, ++admitted[answer.id / group_size]);
  }
  testing::Test::RecordProperty("slowest_ms", static_cast<int>(slowest / 1ms));
  testing::Test::RecordProperty("requests", static_cast<int>(answers_.size()));
  EXPECT_LE(slowest_unexplained / 1ms, options_.store_timeout / 1ms + 50 + slack_ms) << log();
  EXPECT_GE(most_admitted, group_limit);
  EXPECT_LE(most_admitted, group_limit * (state == State::lost_once ? 2 : 1));

  const auto not_shared = static_cast<int>(std::ranges::count(answers_, false, &Answer::shared));
  verify_charges(state, not_shared == 0);
  if (state != State::lost_once) verify_totals(state, not_shared == 0, admitted);
  return not_shared;
}

Engine Load::auditor() const {
  Options options = options_;
  options.store_timeout = patient;
  return Engine{Rules::parse(rules), options};
}

void Load::verify_totals(State state, bool all_shared, const std::map<std::int64_t, int>& admitted) {
  const Engine engine = auditor();
  const auto used = [&](const char* limit, std::int64_t group) {
    const Decision look = engine.policy(limit).check(attributes_of(group * group_size), {.cost = 0});
    return look.limit - look.remaining;
  };
  for (const char* limit : {"tokens", "own-tokens"})
    EXPECT_EQ(used(limit, 0), charges_acknowledged_) << limit << ", of " << charges_made_ << "\n" << log();
  if (state != State::paused && !all_shared) return;
  for (std::int64_t group = 0; group * group_size < next_id_; ++group)
    ASSERT_EQ(used("group", group), admitted.contains(group) ? admitted.at(group) : 0) << group << "\n"
                                                                                       << log();
}

void Load::verify_charges(State state, bool all_shared) {
  const Engine engine = auditor();
  for (const char* limit : {"own", "own-log"}) {
    std::vector<Check> looks;
    looks.reserve(answers_.size());
    for (const Answer& answer : answers_)
      looks.push_back({engine.policy(limit), attributes_of(answer.id), 0});
    const std::vector<Decision> seen = engine.check(looks);
    for (std::size_t i = 0; i < seen.size(); ++i) {
      const Answer& answer = answers_[i];
      // What a refusal took is given back only if Redis's reply tells of it.
      const int least = state != State::lost_once && answer.allowed ? 1 : 0;
      const int most =
          (state == State::paused || (state == State::kept && all_shared)) && !answer.allowed ? 0 : 1;
      const std::int64_t charged = own_limit - seen[i].remaining;
      ASSERT_TRUE(!seen[i].degraded && charged >= least && charged <= most)
          << "request " << answer.id << (answer.allowed ? ", allowed," : ", refused,") << " was charged "
          << charged << " times to " << limit << "\n"
          << log();
    }
  }
}

void Load::stop() {
  stopping_ = true;
  for (std::thread& thread : std::exchange(threads_, {})) thread.join();
  for (std::optional<Engine>& node : nodes_) node.reset();
}

}  // namespace penstock::tests
