#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <penstock/decision.hpp>
#include <penstock/options.hpp>
#include <vector>

#include "engine/adapt/adapters.hpp"
#include "engine/breakers/breakers.hpp"
#include "engine/journal.hpp"
#include "engine/orders/orders.hpp"
#include "engine/retries.hpp"
#include "engine/seen_reports.hpp"
#include "engine/upkeep_thread.hpp"
#include "rules/rulebook.hpp"
#include "store/store.hpp"

namespace penstock::engine {

class Watcher;

/// How reading the rules file again has gone.
struct Reloads {
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  std::string last_error{};  ///< Empty unless the last attempt failed.
};

/// The rules in force, the store behind them and this node's breakers: what the library, the server and
/// replay all run on. A request is made into a Job and brought to a Desk. Thread-safe.
class Engine {
 public:
  /// Throws Error for bad options.
  Engine(const std::shared_ptr<const rules::Rulebook>& book, const Options& options);
  /// On a store that the caller has made, and with no thread: upkeep's rounds are the caller's to run.
  Engine(const std::shared_ptr<const rules::Rulebook>& book, const Options& options,
         std::unique_ptr<store::Store> store);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Takes no lock unless there was a reload. Valid until this thread next calls rules() on any engine.
  [[nodiscard]] const rules::Rulebook& rules() const;

  /// The memory store always answers here.
  std::optional<Decision> decide_at_once(const store::Plan& plan);
  /// See store::Store::open_lane.
  std::unique_ptr<store::Lane> open_lane(boost::asio::io_context& loop) { return store_->open_lane(loop); }

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Log& log() const { return log_; }
  store::Store& store() { return *store_; }
  store::Incidents& incidents() { return *store_->incidents(); }
  FleetClock& clock() { return clock_; }
  Breakers& breakers() { return breakers_; }
  Adapters& adapters() { return adapters_; }
  Orders& orders() { return orders_; }
  Journal& journal() { return journal_; }
  [[nodiscard]] store::Wellbeing wellbeing() const { return store_->wellbeing(); }
  Retries& retries() { return retries_; }
  /// Null for the memory store.
  store::Fallback* fallback() { return store_->fallback(); }
  Upkeep& upkeep() { return upkeep_; }
  SeenReports& seen_reports() { return seen_reports_; }

  /// `values` are packed.
  void note_shadow_refusal(rules::Name limit, std::string_view values) const;

  void reload(const std::shared_ptr<const rules::Rulebook>& book);
  /// Has the watched rules file read again now, changed or not.
  void reread();
  [[nodiscard]] Reloads reloads() const;

 private:
  void install(std::shared_ptr<const rules::Rulebook> book);
  void note_reload(LogLevel level, std::string_view message);
  void follow_clock_step(algorithms::Micros step);
  void act_on(const Notice& notice);

  Options options_;
  Log log_;
  std::unique_ptr<store::Store> store_;

  std::size_t snapshot_slot_;
  std::atomic<std::uint64_t> version_{0};
  mutable std::mutex book_mutex_;
  std::shared_ptr<const rules::Rulebook> book_;
  Reloads reloads_;

  std::mutex watcher_mutex_;
  std::unique_ptr<Watcher> watcher_;

  FleetClock clock_;
  Journal journal_;
  Orders orders_{clock_,   fallback() != nullptr,
                 journal_, incidents(),
                 log_,     [this](const Notice& notice) { act_on(notice); }};
  Breakers breakers_;
  Adapters adapters_;
  Retries retries_;
  SeenReports seen_reports_;
  Upkeep upkeep_{*this};
  std::unique_ptr<UpkeepThread> upkeep_thread_;
};

}  // namespace penstock::engine
