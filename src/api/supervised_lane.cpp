#include "api/supervised_lane.hpp"

#include <boost/asio/io_context.hpp>
#include <new>
#include <utility>

#include "api/callback_guard.hpp"
#include "store/step.hpp"

namespace penstock::api {
namespace {

constexpr std::chrono::milliseconds time_between_reopenings{200};

}  // namespace

SupervisedLane::SupervisedLane(engine::Engine& engine, boost::asio::io_context& loop)
    : engine_(engine), loop_(loop), lane_(engine.open_lane(loop)), has_store_(lane_ != nullptr) {}

std::optional<Decision> SupervisedLane::submit(const store::Plan& plan, DecisionCallback& done,
                                               Wait* wait) noexcept {
  if (broken_ || !lane_) return store::unavailable();
  const std::size_t slot = first_free_;
  try {
    if (slot == pending_.size()) pending_.push_back({.next_free = slot + 1});
  } catch (const std::bad_alloc&) {
    note_exception("a check");
    return store::overloaded();
  }
  first_free_ = pending_[slot].next_free;
  pending_[slot].done.swap(done);
  pending_[slot].wait = wait;

  try {
    DecisionCallback forward = [this, slot](const Decision& decision) { answer_slot(slot, decision); };
    if (std::optional<Decision> decision = lane_->submit(plan, forward)) {
      done = remove(slot).done;
      return decision;
    }
  } catch (...) {
    note_break();
  }
  if (wait != nullptr) wait->add_plan();
  return std::nullopt;
}

SupervisedLane::Pending SupervisedLane::remove(std::size_t slot) {
  Pending& place = pending_[slot];
  place.next_free = std::exchange(first_free_, slot);
  Pending removed{.wait = place.wait};
  removed.done.swap(place.done);
  return removed;
}

void SupervisedLane::answer_slot(std::size_t slot, const Decision& decision) {
  Pending pending = remove(slot);
  answer(std::move(pending.done), decision, pending.wait);
}

void SupervisedLane::answer(DecisionCallback&& done, const Decision& decision, Wait* wait) noexcept {
  Wait* outer = std::exchange(answering_for_, wait);
  try {
    done(decision);
  } catch (...) {
    note_exception("a callback");
  }
  done = nullptr;
  answering_for_ = outer;
  if (wait != nullptr) wait->end_plan();
}

bool SupervisedLane::poll() noexcept {
  bool handled = false;
  try {
    while (!broken_ && loop_.poll_one() > 0) handled = true;
  } catch (...) {
    note_break();
  }
  repair();
  return handled;
}

void SupervisedLane::run_one() noexcept {
  try {
    if (!broken_) loop_.run_one();
  } catch (...) {
    note_break();
  }
  repair();
}

void SupervisedLane::note_break() {
  broken_ = true;
  note_exception("the connection to Redis");
}

void SupervisedLane::note_exception(std::string_view source) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_log_) return;
  next_log_ = now + store::Incidents::time_between_lines;
  log_exception(engine_.log(), source);
}

void SupervisedLane::repair() {
  if (std::exchange(broken_, false)) {
    lane_.reset();
    for (std::size_t slot = 0; slot < pending_.size(); ++slot) {
      if (pending_[slot].done) answer_slot(slot, store::unavailable());
    }
  }
  if (lane_ || !has_store_ || std::chrono::steady_clock::now() < next_reopening_) return;
  try {
    lane_ = engine_.open_lane(loop_);
  } catch (...) {
    note_exception("connecting to Redis");
    next_reopening_ = std::chrono::steady_clock::now() + time_between_reopenings;
  }
}

}  // namespace penstock::api
