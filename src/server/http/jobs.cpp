#include "server/http/jobs.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "rules/quantities.hpp"
#include "server/http/answers.hpp"
#include "text/quote.hpp"

namespace penstock::server::http {
namespace {

std::string_view stripped(std::string_view text, std::string_view edges) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(edges)));
  return text.substr(0, text.find_last_not_of(edges) + 1);
}

/// RFC 7240 has a preference that makes no sense ignored.
std::chrono::seconds wait_in(std::string_view prefer) {
  while (!prefer.empty()) {
    std::string_view preference = take_until(prefer, ',');
    preference = take_until(preference, ';');
    if (same_words(stripped(take_until(preference, '='), " \t"), "wait"))
      return std::chrono::seconds{rules::parse_cost(stripped(preference, " \t\"")).value_or(0)};
  }
  return {};
}

}  // namespace

template <class Answer>
std::function<void(Answer)> JobCall::await() {
  decided_ = false;
  return [this, mailbox = context_.mailbox](Answer answer) {
    mailbox->post([this, heard = std::move(answer)]() mutable {
      answer_ = std::move(heard);
      decided_ = true;
      holding_.reset();
      on_decided_();
    });
  };
}

std::optional<Problem> JobCall::begin(const Request& request, std::string_view path, std::string_view query) {
  const bool names_a_job = path.find('/') != std::string_view::npos;
  if (names_a_job && request.method != Method::get && request.method != Method::head)
    return only("Allow: GET, HEAD\r\n", "GET");
  if (!names_a_job && request.method != Method::post) return only_post();
  if (auto problem = context_.reader.read_one(take_until(path, '/'), query, {})) return problem;

  const rules::Rulebook& book = context_.engine.rules();
  const std::string_view name = context_.reader.input().name;
  const rules::Queue* queue = book.queue(name);
  if (queue == nullptr) return Problem{Status::not_found, book.unknown_queue(name)};
  if (auto obstacle = context_.queues.obstacle(*queue))
    return Problem{Status::unavailable, std::move(*obstacle)};
  queue_ = queue->name.text;
  if (!names_a_job) return submit(*queue, request);
  id_ = path;
  context_.queues.status(*queue, id_, wait_for(request), await<std::optional<queue::Lookup>>());
  return std::nullopt;
}

std::optional<Problem> JobCall::submit(const rules::Queue& queue, const Request& request) {
  const Input& input = context_.reader.input();
  if (input.hold) return Problem{Status::bad_request, "a job takes no hold; send the header Prefer: wait=2"};
  queue::Parcel parcel;
  // The header's standard puts the key in quotes, and most clients do not.
  const SubmitOptions options{stripped(request.idempotency_key, "\""), request.content_type,
                              input.cost.value_or(1)};
  if (auto fault = parcel.pack(context_.engine, queue, request.body, input.attributes, options))
    return Problem{fault->too_large ? Status::content_too_large : Status::bad_request,
                   std::move(fault->cause)};
  parcel.wait = wait_for(request);
  context_.queues.submit(std::move(parcel), await<const Submission&>());
  return std::nullopt;
}

/// With too many answers held already, it does not wait.
std::chrono::milliseconds JobCall::wait_for(const Request& request) {
  const std::chrono::milliseconds wait =
      std::min<std::chrono::milliseconds>(wait_in(request.prefer), queue::max_wait);
  prefers_waiting_ = wait.count() > 0;
  if (prefers_waiting_) holding_ = context_.held.try_acquire();
  if (prefers_waiting_ && !holding_) context_.note_held_answers_full();
  return holding_ ? wait : std::chrono::milliseconds{0};
}

void JobCall::finish(std::string& out, Framing framing) {
  const auto answer = std::exchange(answer_, {});
  if (const auto* submission = std::get_if<Submission>(&answer)) {
    write_submission(out, *submission, framing);
  } else if (const std::optional<queue::Lookup>& lookup = std::get<0>(answer); !lookup) {
    write_problem(out, overloaded("Redis is away or overloaded, so the job's status is not known"), framing);
  } else if (lookup->found) {
    write_job(out, Status::ok, queue_, id_, lookup->status, framing);
  } else {
    write_problem(out,
                  {Status::not_found,
                   fmt::format("queue {} has no job {}, or keeps it no longer", quote(queue_), quote(id_))},
                  framing);
  }
}

void JobCall::write_submission(std::string& out, const Submission& submission, Framing framing) const {
  if (submission) {
    const bool done = prefers_waiting_ && submission.status.state == JobState::done;
    write_job(out, done ? Status::ok : Status::accepted, queue_, submission.id, submission.status, framing);
  } else if (submission.outcome == SubmitOutcome::refused) {
    write_decision(out, submission.decision, framing);
  } else if (submission.outcome == SubmitOutcome::conflict) {
    write_problem(out, {Status::unprocessable, submission.error}, framing);
  } else {
    write_problem(out, overloaded(submission.error), framing);
  }
}

}  // namespace penstock::server::http
