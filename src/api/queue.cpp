#include <fmt/core.h>

#include <penstock/engine.hpp>
#include <utility>

#include "api/callback_guard.hpp"
#include "api/consumption.hpp"
#include "api/core.hpp"
#include "text/quote.hpp"

namespace penstock {
namespace {

constexpr std::size_t max_consumer_threads = 1024;
constexpr std::size_t max_consumer_concurrency = 10'000;

/// Valid as long as Engine::rules() is.
const rules::Queue& find_queue(api::Core& core, std::string_view name) {
  const rules::Rulebook& book = core.engine.rules();
  const rules::Queue* found = book.queue(name);
  if (found == nullptr) throw RequestError(book.unknown_queue(name));
  return *found;
}

void forbid_on_queue_thread(api::Core& core) {
  if (core.queues().on_its_thread())
    throw Error("a blocking call cannot be made from a queue's callback or asynchronous handler");
}

Consumer start_consumer(api::Core& core, std::string_view name, api::Consumption::Handler handler,
                        std::size_t concurrency, std::size_t threads) {
  const rules::Queue& found = find_queue(core, name);
  if (handler && found.endpoint)
    throw RequestError(fmt::format("queue {} has deliver_to, so it takes no consumer", quote(name)));
  if (!handler && !found.endpoint) throw RequestError(fmt::format("queue {} has no deliver_to", quote(name)));
  return Consumer{
      std::make_unique<api::Consumption>(core.queues(), found, std::move(handler), concurrency, threads)};
}

}  // namespace

Queue Engine::queue(std::string_view name) const {
  const rules::Queue& found = find_queue(*core_, name);
  if (const std::optional<std::string> obstacle = core_->queues().obstacle(found)) throw Error(*obstacle);
  return {*core_, found.name.text};
}

Submission Queue::submit(std::string_view body, Attributes attributes, const SubmitOptions& options) const {
  forbid_on_queue_thread(*core_);
  return queue::await<Submission>([&](const auto& done) { submit_async(body, attributes, done, options); });
}

void Queue::submit_async(std::string_view body, Attributes attributes, SubmissionCallback done,
                         const SubmitOptions& options) const {
  if (!done) throw RequestError("submit_async needs a callback");
  queue::Parcel parcel;
  if (const auto fault = parcel.pack(core_->engine, find_queue(*core_, name_), body, attributes, options))
    throw RequestError(fault->cause);
  core_->queues().submit(std::move(parcel),
                         [core = core_, inner = std::move(done)](const Submission& submission) {
                           try {
                             inner(submission);
                           } catch (...) {
                             api::log_exception(core->engine.log(), "a submission's callback");
                           }
                         });
}

std::optional<JobStatus> Queue::status(std::string_view id, std::chrono::milliseconds wait) const {
  forbid_on_queue_thread(*core_);
  auto lookup = queue::await<std::optional<queue::Lookup>>(
      [&](const auto& done) { core_->queues().status(find_queue(*core_, name_), id, wait, done); });
  if (!lookup) throw Error("Redis is away or overloaded, so the job's status is not known");
  if (!lookup->found) return std::nullopt;
  return std::move(lookup->status);
}

Consumer Queue::consume(std::function<JobResult(const Job&)> handler, std::size_t threads) const {
  if (!handler || threads < 1 || threads > max_consumer_threads)
    throw RequestError("consume needs a handler, and from 1 to 1024 threads");
  const auto run = [work = std::move(handler)](const Delivery& delivery) {
    delivery.finish(work(delivery.job()));
  };
  return start_consumer(*core_, name_, run, threads, threads);
}

Consumer Queue::consume_async(std::function<void(const Delivery&)> handler, std::size_t concurrency) const {
  if (!handler || concurrency < 1 || concurrency > max_consumer_concurrency)
    throw RequestError("consume_async needs a handler, and a concurrency from 1 to 10000");
  return start_consumer(*core_, name_, std::move(handler), concurrency, 0);
}

Consumer Queue::deliver() const { return start_consumer(*core_, name_, {}, 0, 0); }

}  // namespace penstock
