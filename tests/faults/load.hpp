#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <penstock/penstock.hpp>
#include <string>
#include <thread>
#include <vector>

namespace penstock::tests {

using namespace std::chrono_literals;

/// A store timeout for tests in which nothing may be degraded, however busy the machine is.
constexpr std::chrono::seconds patient{20};

/// Collects what engines log.
class Journal {
 public:
  [[nodiscard]] Log log();
  [[nodiscard]] std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

/// Two nodes that check without pause, one blocking and one not, and the promises that must hold for them.
///
/// Each request has two keys to itself, which show how often it was charged. Eight in a row share a third,
/// which admits five. On a Cluster that one is mostly in another slot. All are quotas, on default settings.
/// The blocking node also charges two more keys, which show whether each acknowledged charge arrived once.
class Load {
 public:
  enum class State : std::uint8_t {
    paused,  ///< Redis has kept its data and its connections.
    kept,
    lost_once,  ///< Redis may have forgotten charges, as on a restart or a failover.
  };

  /// Returns once both nodes get shared decisions.
  explicit Load(Options options);
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() { stop(); }

  /// Returns once each node has had so many more answers.
  void go_on(int answers = 100);
  /// Returns once each node has had a degraded answer, and some more.
  void expect_degraded();
  /// Redis serves from now on, so shared decisions must resume within 2 s.
  void expect_recovery();

  /// Stops, and checks that every request was answered in time and charged at most once, and that no more
  /// were admitted than the limit allows. Returns how many answers were not shared decisions.
  int verify(State state);

  [[nodiscard]] std::string log() const { return journal_.text(); }

 private:
  using Steady = std::chrono::steady_clock;

  struct Span {
    Steady::time_point start;
    Steady::time_point end;
  };
  struct Answer {
    std::int64_t id = 0;
    Span time;
    bool allowed = false;
    bool shared = false;  ///< Neither degraded nor refused as overload.
    bool degraded = false;
  };
  struct Progress {
    int answers = 0;
    int degraded = 0;
    int since_degraded = 0;
  };

  void check(std::size_t node, bool blocking);
  void record(std::size_t node, std::int64_t id, Steady::time_point start, const Decision& decision);
  void watch_for_stalls();
  template <class Condition>
  void await_both(const char* what, Condition condition);
  /// Its length, less what the machine's being busy can explain.
  [[nodiscard]] Steady::duration unexplained(Span span) const;
  void verify_charges(State state, bool all_shared);
  void verify_totals(State state, bool all_shared, const std::map<std::int64_t, int>& admitted);
  [[nodiscard]] Engine auditor() const;
  void stop();

  Journal journal_;
  Options options_;
  std::atomic<std::int64_t> next_id_{0};
  std::atomic<int> unanswered_{0};
  std::int64_t charges_made_ = 0;
  std::int64_t charges_acknowledged_ = 0;

  std::mutex mutex_;
  std::vector<Answer> answers_;
  std::array<Progress, 2> progress_;
  std::vector<Span> stalls_;

  std::array<std::optional<Engine>, 2> nodes_;
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> threads_;
};

}  // namespace penstock::tests
