#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <penstock/engine.hpp>
#include <thread>

#include "api/core.hpp"
#include "text/quote.hpp"

namespace penstock {
namespace {

using Steady = std::chrono::steady_clock;
using std::chrono::milliseconds;

std::chrono::microseconds longest_wait(const rules::Policy& policy) {
  return (*std::ranges::find_if(policy.limits, &rules::Limit::waits))->longest_wait();
}

/// A third of the shortest lease of its slots, so that one failed renewal loses none. Empty without slots.
std::optional<std::chrono::microseconds> time_between_renewals(const rules::Policy& policy) {
  std::optional<std::chrono::microseconds> time;
  for (const rules::Limit* limit : policy.limits) {
    if (const algorithms::Slots* slots = limit->slots())
      time = std::min(time.value_or(slots->lease), slots->lease / 3);
  }
  return time;
}

}  // namespace

Refused::Refused(Decision refusal)
    : Error(refusal.by.empty() ? fmt::format("the call was refused: {}", to_string(refusal.reason))
                               : fmt::format("the call was refused by {}: {}", quote(refusal.by),
                                             to_string(refusal.reason))),
      decision(std::move(refusal)) {}

bool detail::Call::admit() {
  if (options_.cost < 1) throw RequestError("a call's cost must be at least 1");
  api::Core& core = *policy_.core_;
  const auto in_time = [&](auto delay) {
    return !options_.deadline || Steady::now() + delay <= *options_.deadline;
  };
  Decision& decision = setback_.decision;
  milliseconds slot_pause{1};
  std::optional<std::chrono::microseconds> renewal_interval;
  for (bool has_waited = false;; has_waited = true) {
    const rules::Policy& policy = core.find(policy_.id_, policy_.name_);
    renewal_interval = time_between_renewals(policy);
    // A turn cannot be handed back, so it queues only if any turn would come in time.
    const bool can_wait = !policy.waits || in_time(longest_wait(policy));
    decision = core.decide(policy, {store::Action::take, attributes_, options_.cost, can_wait,
                                    setback_.attempts + 1, has_waited});
    if (decision) break;

    const bool passing = decision.reason == Reason::limited || decision.reason == Reason::busy;
    if (!passing || !decision.retry_after || !options_.deadline) return false;
    milliseconds pause = *decision.retry_after;
    // A slot may come free at any moment.
    if (decision.reason == Reason::busy) pause = std::exchange(slot_pause, std::min(slot_pause * 2, pause));
    if (!in_time(pause)) return false;
    std::this_thread::sleep_for(pause);
  }
  std::this_thread::sleep_for(decision.wait);
  if (renewal_interval) renewal_ = core.renewer.keep(decision.ticket, *renewal_interval);
  ++setback_.attempts;
  return true;
}

bool detail::Call::retry_after(const Report& report) {
  renewal_.reset();
  const Receipt receipt = std::exchange(setback_.decision.ticket, {}).report(report);
  if (!receipt.retry) return false;
  if (options_.deadline) {
    if (Steady::now() + receipt.retry_after > *options_.deadline) return false;
  } else {
    // A dependency can ask for a pause of hours.
    const rules::Policy& policy = policy_.core_->find(policy_.id_, policy_.name_);
    if (!policy.retry ||
        receipt.retry_after > std::chrono::ceil<milliseconds>(policy.retry->settings.max_backoff))
      return false;
  }
  std::this_thread::sleep_for(receipt.retry_after);
  return true;
}

}  // namespace penstock
