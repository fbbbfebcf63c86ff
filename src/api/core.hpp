#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <penstock/errors.hpp>
#include <utility>

#include "api/callback_guard.hpp"
#include "api/dispatcher.hpp"
#include "api/slot_renewer.hpp"
#include "engine/desk.hpp"
#include "queue/service.hpp"

namespace penstock::api {

/// What an Engine and its policies share.
class Core {
 public:
  Core(const std::shared_ptr<const rules::Rulebook>& book, const Options& options)
      : engine(book, with_guarded_callbacks(options)) {}
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  /// A check's callback may submit a job, and a submission's may check, so neither the dispatcher nor the
  /// queues can go until both are idle at once. They are if no call on a queue began since the last round.
  ~Core() {
    for (std::uint64_t calls = 0;;) {
      dispatcher.wait_until_idle();
      const std::uint64_t before = std::exchange(calls, has_queues_ ? queues_->finish_calls() : 0);
      if (calls == before) break;
    }
  }

  /// Valid as long as Engine::rules() is. Throws RequestError.
  [[nodiscard]] const rules::Policy& find(std::size_t id, std::string_view name) const {
    const rules::Rulebook& book = engine.rules();
    const rules::Policy* policy = book.find(id);
    if (policy == nullptr) throw RequestError(book.unknown(name));
    return *policy;
  }

  /// Blocks until it is decided, but not for a turn. Throws RequestError.
  Decision decide(const rules::Policy& policy, const engine::Request& request);

  /// Its thread is started only for a program that uses queues.
  queue::Service& queues() {
    std::call_once(queues_made_, [this] {
      queues_.emplace(engine);
      has_queues_ = true;
    });
    return *queues_;
  }

  engine::Engine engine;
  store::MemoryStore* memory = engine.store().in_memory();
  /// Before the dispatcher, whose last callbacks use it.
  engine::Desk desk{engine, &dispatcher};
  Dispatcher dispatcher{engine};
  SlotRenewer renewer;

 private:
  std::once_flag queues_made_;
  std::atomic<bool> has_queues_{false};
  std::optional<queue::Service> queues_;
};

}  // namespace penstock::api
