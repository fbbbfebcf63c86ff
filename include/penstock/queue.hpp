#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <penstock/job.hpp>
#include <string_view>
#include <utility>

namespace penstock {

namespace api {
class Core;
class Consumption;
class LiveDelivery;
}  // namespace api

/// A job in an asynchronous consumer's hands. Copies share it, and if the last goes unfinished, the attempt
/// has failed. Safe on any thread.
class Delivery {
 public:
  explicit Delivery(std::shared_ptr<api::LiveDelivery> live) : live_(std::move(live)) {}

  [[nodiscard]] const Job& job() const;
  /// Never blocks. Only the first call counts, and only within the queue's `timeout`.
  void finish(JobResult result = {}) const;

 private:
  std::shared_ptr<api::LiveDelivery> live_;
};

/// Takes a queue's jobs for as long as it lives. Its end waits for the jobs that are running, so it must not
/// come in a handler or a callback. It must not outlive its Engine.
class [[nodiscard]] Consumer {
 public:
  Consumer();
  explicit Consumer(std::unique_ptr<api::Consumption> consumption);
  Consumer(Consumer&& other) noexcept;
  Consumer& operator=(Consumer&& other) noexcept;
  ~Consumer();

 private:
  std::unique_ptr<api::Consumption> consumption_;
};

/// A queue in Redis. Cheap to copy, safe on any thread, and it follows reloads. It must not outlive its
/// Engine. Every call throws RequestError for a bad request.
///
/// Callbacks and asynchronous handlers run on a thread of the engine's. They may make asynchronous calls, but
/// must not block. An exception from a callback is logged and dropped.
class Queue {
 public:
  /// Blocks until Redis answers or its time is up.
  Submission submit(std::string_view body, Attributes attributes = {},
                    const SubmitOptions& options = {}) const;
  /// Calls `done` exactly once, later.
  void submit_async(std::string_view body, Attributes attributes, SubmissionCallback done,
                    const SubmitOptions& options = {}) const;

  /// Blocks up to `wait`, and at most a minute, for the job to end. Empty if there is no such job, or no
  /// longer. Throws Error if Redis does not answer.
  [[nodiscard]] std::optional<JobStatus> status(std::string_view id,
                                                std::chrono::milliseconds wait = {}) const;

  /// For a queue without `deliver_to`: runs `handler` for each job, on `threads` threads of its own, as fast
  /// as the queue's policy allows. An exception is a failed attempt.
  Consumer consume(std::function<JobResult(const Job&)> handler, std::size_t threads = 1) const;
  /// The same without threads: `handler` starts a job, and up to `concurrency` are unfinished at once.
  Consumer consume_async(std::function<void(const Delivery&)> handler, std::size_t concurrency = 64) const;
  /// For a queue with `deliver_to`: posts its jobs there from this process, as every server does.
  Consumer deliver() const;

  [[nodiscard]] std::string_view name() const { return name_; }

 private:
  friend class Engine;
  Queue(api::Core& core, std::string_view name) : core_(&core), name_(name) {}

  api::Core* core_;
  std::string_view name_;
};

}  // namespace penstock
