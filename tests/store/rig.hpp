#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "engine/engine.hpp"
#include "store/memory/memory_store.hpp"
#include "support/redis_cluster.hpp"

namespace penstock {
std::ostream& operator<<(std::ostream& out, const Decision& decision);
}

namespace penstock::tests {

/// 2100-01-01, a midnight. It is ahead of the real clock, by which Redis expires keys.
constexpr Instant start{std::chrono::seconds{4'102'444'800}};

struct Ask {
  std::string name;
  std::vector<std::pair<std::string, std::string>> attributes{};
  std::int64_t cost = 1;
  store::Action action = store::Action::take;
  bool can_wait = true;
  /// An action on a ticket names one limit, or a breaker for its probe. A take claims the breaker's probe
  /// too.
  store::TicketId ticket = 0;
};

enum class Kind : std::uint8_t {
  memory,
  redis,
  redis_uncached,  ///< Every request goes to the script.
  cluster,         ///< One primary, which is enough for a script's keys to have to share a slot.
};

/// Rules and a real store, on a clock that the test moves.
class Rig {
 public:
  Rig(Kind kind, const std::string& yaml, std::size_t max_keys = 1'000'000,
      std::chrono::milliseconds timeout = std::chrono::seconds{30});
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  void reload(const std::string& yaml);
  /// Sets the clock, in either direction, and drops what a store would have dropped by then.
  void at(std::chrono::microseconds since_start);

  /// They reach the store together.
  std::vector<Decision> ask_all(const std::vector<Ask>& asks);
  Decision ask(const Ask& one) { return ask_all({one}).at(0); }
  /// How many of `times` requests are allowed.
  int count(const Ask& one, int times);

  /// For a test that steers the loop: `answer` is filled in at once, or while it runs.
  void begin(const Ask& ask, std::optional<Decision>& answer);
  void run_until(const std::function<bool()>& condition);

  support::RedisServer& redis() { return cluster_ ? (*cluster_)[0] : server_.value(); }
  store::Incidents& incidents() { return *store_->incidents(); }
  store::MemoryStore& memory() { return dynamic_cast<store::MemoryStore&>(*store_); }

 private:
  Kind kind_;
  Instant now_ = start;
  std::shared_ptr<const rules::Rulebook> book_;
  std::optional<engine::Engine> planner_;  ///< Only for its clock.
  std::optional<support::RedisServer> server_;
  std::optional<support::RedisCluster> cluster_;
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<boost::asio::io_context> loop_;
  std::unique_ptr<store::Lane> lane_;
};

struct Moment {
  const char* name;
  std::chrono::microseconds at;
  Ask ask;
  const char* expected;
};

void expect_timeline(Rig& rig, const std::vector<Moment>& moments);

}  // namespace penstock::tests
