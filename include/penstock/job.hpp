// What goes into a queue and what comes out.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <penstock/attributes.hpp>
#include <penstock/decision.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace penstock {

struct SubmitOptions {
  /// Up to 255 bytes. While a job with the same one is kept, submitting again gives that job.
  std::string_view idempotency_key{};
  std::string_view content_type{};
  /// What the job costs `admit`, and the queue's policy for each attempt. At least 1.
  std::int64_t cost = 1;
  /// How long to wait for the job to end before answering, up to a minute.
  std::chrono::milliseconds wait{0};
};

/// A job as a consumer gets it.
struct Job {
  /// Empty if the job has none of that name.
  [[nodiscard]] std::string_view attribute(std::string_view name) const {
    for (const Attribute& one : Attributes{attributes}) {
      if (one.name() == name) return one.value();
    }
    return {};
  }

  /// The same for every delivery, so that a repeat can be told.
  std::string id{};
  std::string body{};
  std::string content_type{};
  AttributeList attributes{};
  std::int64_t cost = 1;
  std::int64_t attempt = 1;
};

/// An endpoint's reply to one delivery, or a consumer's in the same terms.
struct JobResult {
  static JobResult done(std::string text = {}) { return {200, std::move(text)}; }
  /// To be tried again, if it has attempts left.
  static JobResult failed(std::string text = {}) { return {500, std::move(text)}; }
  /// Dead at once.
  static JobResult rejected(std::string text = {}) { return {422, std::move(text)}; }

  /// 2xx is done; 408, 429 and 5xx are failures; any other makes the job dead.
  int status = 200;
  std::string body{};
  std::string content_type{};
  /// With a failure, the least pause before the retry. With 429 it also opens the breaker for that long.
  std::optional<std::chrono::milliseconds> retry_after{};
  /// Only the start of the body was kept.
  bool truncated = false;
};

enum class JobState : std::uint8_t { waiting, running, done, dead };

constexpr std::string_view to_string(JobState state) {
  constexpr std::string_view words[] = {"waiting", "running", "done", "dead"};
  return words[static_cast<std::size_t>(state)];
}

struct JobStatus {
  [[nodiscard]] bool ended() const { return state == JobState::done || state == JobState::dead; }

  JobState state = JobState::waiting;
  /// Its place by arrival among the waiting jobs, from 1. Zero unless it is waiting.
  std::int64_t position = 0;
  /// Those spent, with the one that is running.
  std::int64_t attempts = 0;
  /// The reply to its last attempt, if there was one.
  std::optional<JobResult> result{};
  /// Why it is dead, or why its last attempt had no reply.
  std::string error{};
};

enum class SubmitOutcome : std::uint8_t {
  accepted,     ///< It is in Redis.
  refused,      ///< By `admit`.
  full,         ///< The queue is at `max_length` or `max_bytes`, or Redis is short of memory.
  conflict,     ///< Its idempotency key is that of a job with another body, cost or attributes.
  unavailable,  ///< Redis did not answer, and may have it all the same. Submit it again with the same key.
};

struct [[nodiscard]] Submission {
  explicit operator bool() const { return outcome == SubmitOutcome::accepted; }

  SubmitOutcome outcome = SubmitOutcome::unavailable;
  /// In words, why it was not accepted.
  std::string error{};
  /// The answer of `admit`, if it was asked.
  Decision decision{};

  // Once accepted.
  std::string id{};
  JobStatus status{};
  /// Its idempotency key had been accepted before, and this is that job.
  bool repeated = false;
};

using SubmissionCallback = std::function<void(const Submission&)>;

}  // namespace penstock
