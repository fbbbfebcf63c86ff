#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <penstock/decision.hpp>
#include <penstock/options.hpp>

#include "rules/rulebook.hpp"
#include "store/store.hpp"

namespace penstock::engine {

class Watcher;

/// The rules in force and the store behind them: what the library, the server and replay all run on.
/// A request is make_plan, then decide_at_once, then a lane if that gave no answer. Thread-safe.
class Engine {
 public:
  /// Throws Error for bad options.
  Engine(const std::shared_ptr<const rules::Rulebook>& book, const Options& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Takes no lock unless there was a reload. Valid until this thread next calls rules() on any engine.
  [[nodiscard]] const rules::Rulebook& rules() const;

  /// The memory store always answers here.
  std::optional<Decision> decide_at_once(const store::Plan& plan);
  /// See store::Store::open_lane.
  std::unique_ptr<store::Lane> open_lane(boost::asio::io_context& loop) { return store_->open_lane(loop); }

  void reload(const std::shared_ptr<const rules::Rulebook>& book);
  /// Has the watched rules file read again now, changed or not.
  void reread();

 private:
  void install(std::shared_ptr<const rules::Rulebook> book);

  Log log_;
  bool watch_rules_;
  std::unique_ptr<store::Store> store_;

  std::size_t snapshot_slot_;
  std::atomic<std::uint64_t> version_{0};
  mutable std::mutex book_mutex_;
  std::shared_ptr<const rules::Rulebook> book_;

  std::mutex watcher_mutex_;
  std::unique_ptr<Watcher> watcher_;
};

}  // namespace penstock::engine
