#include "engine/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <penstock/errors.hpp>
#include <utility>

#include "engine/log_writer.hpp"
#include "engine/watcher.hpp"
#include "store/memory/memory_store.hpp"
#include "store/outage/fallback.hpp"
#include "store/redis/redis_store.hpp"
#include "store/step.hpp"

namespace penstock::engine {
namespace {

/// Each thread keeps the rules of this many engines at hand. More engines than that only cost a lock.
constexpr std::size_t snapshot_slots = 8;
constexpr std::size_t max_prefix_bytes = 128;

/// Shared by all engines, so that a version names one rulebook of one engine.
std::atomic<std::uint64_t> last_version{0};
std::atomic<std::size_t> engines_made{0};

void log_errors(LogLevel level, std::string_view message) {
  const auto line = [](LogLevel /*level*/, std::string_view text) {
    return fmt::format("penstock: {}\n", text);
  };
  if (level == LogLevel::error) LogWriter::standard_error().write(line, level, message);
}

Log log_of(const Options& options) { return options.log ? options.log : log_errors; }

std::unique_ptr<store::Store> make_store(const Options& options, const Log& log) {
  if (options.max_keys == 0) throw Error("the most keys to hold must be at least 1");
  if (options.expected_nodes < 1 || options.expected_nodes > rules::max_nodes) {
    throw Error("the expected nodes must be from 1 to 10000");
  }
  if (options.redis.empty()) {
    return std::make_unique<store::MemoryStore>(options.max_keys, options.clock,
                                                std::make_shared<store::Incidents>(log));
  }

  if (options.clock) throw Error("a clock can be given only to the memory store; on Redis, time is Redis's");
  if (options.store_timeout < std::chrono::milliseconds{1} || options.store_timeout > std::chrono::hours{1}) {
    throw Error("the store timeout must be from 1ms to 1h");
  }
  // Braces would choose a Cluster's hash slot.
  const auto is_unsafe = [](char letter) {
    return letter <= ' ' || letter > '~' || letter == '{' || letter == '}';
  };
  if (options.prefix.empty() || options.prefix.size() > max_prefix_bytes ||
      std::ranges::any_of(options.prefix, is_unsafe)) {
    throw Error("the prefix must be 1 to 128 printable ASCII characters, without spaces or braces");
  }
  return std::make_unique<store::RedisStore>(store::RedisStore::Settings{
      redis::Access{options}, options.prefix, log, {}, options.expected_nodes, options.max_keys});
}

}  // namespace

Engine::Engine(const std::shared_ptr<const rules::Rulebook>& book, const Options& options)
    : Engine(book, options, make_store(options, log_of(options))) {
  if (store_->fallback() != nullptr) upkeep_thread_ = UpkeepThread::start(upkeep_, *store_, log_);
}

Engine::Engine(const std::shared_ptr<const rules::Rulebook>& book, const Options& options,
               std::unique_ptr<store::Store> store)
    : options_(options),
      log_(log_of(options)),
      store_(std::move(store)),
      snapshot_slot_(engines_made++ % snapshot_slots),
      clock_(options.clock, [this](algorithms::Micros step) { follow_clock_step(step); }),
      breakers_(clock_, fallback() != nullptr ? &fallback()->census() : nullptr, orders_, journal_, log_,
                options.on_breaker_change),
      adapters_(clock_, fallback() != nullptr ? &fallback()->census() : nullptr, log_) {
  reload(book);
}

Engine::~Engine() {
  // Its thread installs rules in members that would otherwise go before it.
  watcher_.reset();
}

const rules::Rulebook& Engine::rules() const {
  struct Snapshot {
    std::uint64_t version = 0;
    std::shared_ptr<const rules::Rulebook> book;
  };
  thread_local std::array<Snapshot, snapshot_slots> snapshots;

  Snapshot& snapshot = snapshots[snapshot_slot_];
  if (snapshot.version != version_.load(std::memory_order_acquire)) {
    const std::scoped_lock lock{book_mutex_};
    snapshot = {version_, book_};
  }
  return *snapshot.book;
}

std::optional<Decision> Engine::decide_at_once(const store::Plan& plan) {
  if (std::optional<Decision> decision = store::foregone(plan)) return decision;
  return store_->try_apply(plan);
}

void Engine::note_shadow_refusal(rules::Name limit, std::string_view values) const {
  if (options_.on_shadow_refusal) options_.on_shadow_refusal(limit.text, rules::PackedValues::unpack(values));
}

void Engine::reload(const std::shared_ptr<const rules::Rulebook>& book) {
  const std::scoped_lock lock{watcher_mutex_};
  watcher_.reset();
  install(book);

  // A pipe, such as /dev/stdin, cannot be read again.
  std::error_code unknown;
  const std::filesystem::file_status status = std::filesystem::status(book->source().file, unknown);
  if (!options_.watch_rules || !(is_regular_file(status) || is_directory(status))) return;
  const auto install_changed = [this](std::shared_ptr<const rules::Rulebook> changed) {
    install(std::move(changed));
  };
  const auto note = [this](LogLevel level, std::string_view message) { note_reload(level, message); };
  watcher_ = std::make_unique<Watcher>(FileChanges{book->source(), install_changed, note});
}

void Engine::reread() {
  const std::scoped_lock lock{watcher_mutex_};
  if (watcher_) {
    watcher_->force();
  } else {
    log_(LogLevel::error, "the rules did not come from a file that can be read again");
  }
}

Reloads Engine::reloads() const {
  const std::scoped_lock lock{book_mutex_};
  return reloads_;
}

/// The watcher says one line of each attempt.
void Engine::note_reload(LogLevel level, std::string_view message) {
  const bool failed = level == LogLevel::error;
  {
    const std::scoped_lock lock{book_mutex_};
    ++(failed ? reloads_.failed : reloads_.succeeded);
    reloads_.last_error = failed ? message : "";
  }
  journal_.add(
      {.time = clock_.now(), .event = failed ? "rejected" : "reloaded", .detail = std::string{message}});
  log_(level, message);
}

void Engine::follow_clock_step(algorithms::Micros step) {
  breakers_.shift(step);
  adapters_.shift(step);
}

void Engine::act_on(const Notice& notice) {
  switch (notice.kind) {
    case Notice::Kind::breaker_reset:
      if (const rules::Breaker* breaker = rules().breaker(rules::intern(notice.rule)))
        breakers_.reset(*breaker, notice.keys.empty() ? std::nullopt : std::optional{notice.keys.front()},
                        notice.given);
      break;
    case Notice::Kind::counters_reset:
      if (fallback() != nullptr) fallback()->last_known().clear(notice.keys, notice.given);
      break;
  }
}

void Engine::install(std::shared_ptr<const rules::Rulebook> book) {
  adapters_.install(*book);
  const std::scoped_lock lock{book_mutex_};
  book_.swap(book);
  version_ = ++last_version;
}

}  // namespace penstock::engine
