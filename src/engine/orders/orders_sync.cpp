// The part of Orders that keeps this node's copy in step with the board.
#include <utility>

#include "engine/orders/orders.hpp"

namespace penstock::engine {

/// Calls `done` once this node has read up to the version that the board answers with.
void Orders::ask(store::Board& board, store::Pinning pinning, bool sets_clock, const Callback& done) {
  {
    const std::scoped_lock lock{mutex_};
    pinning.cursor = cursor_;
  }
  pinning.expected_now = knows_time_ ? pin_time() : Instant{};
  board.pin(pinning, [this, &board, pinning, sets_clock, done,
                      asked = clock_.mark()](const std::optional<store::Pins>& answer) {
    if (!answer || answer->outcome == store::Pins::Outcome::forbidden) {
      // A node that may only count rates will never have orders, and must not wait for them.
      if (answer) known_ = true;
      done(Outcome::unanswered);
      return;
    }
    if (sets_clock) {
      clock_.correct(asked, answer->now);
      skew_at_last_poll_ = answer->skew - clock_.stepped_back();
      knows_time_ = true;
    }
    hear(board, pinning, *answer, done);
  });
}

void Orders::hear(store::Board& board, const store::Pinning& asked, const store::Pins& answer,
                  const Callback& done) {
  using Answered = store::Pins::Outcome;
  const bool restoring = asked.intent == store::Pinning::Intent::restore;
  if (answer.outcome == Answered::full) {
    done(Outcome::full);
  } else if (answer.outcome == Answered::restored) {
    if (asked.last_page) {
      // Pins that the board took beside newer ones come back to this node as changes.
      ask(board, {}, false, done);
    } else {
      restore(board, asked.pins.back().name, done);
    }
  } else if (answer.outcome == Answered::behind && restoring) {
    // A node that knows of later changes is putting its own back.
    done(Outcome::unanswered);
  } else if (answer.outcome == Answered::behind) {
    log_(LogLevel::error, "Redis has lost operators' orders, and this node is putting them back");
    restore(board, "", [this, &board, asked, done](Outcome restored) {
      if (restored == Outcome::done) {
        ask(board, asked, false, done);
      } else {
        done(restored);
      }
    });
  } else if (take_page(asked.cursor, answer)) {
    done(Outcome::done);
  } else {
    ask(board, {}, false, done);
  }
}

void Orders::restore(store::Board& board, const std::string& after, const Callback& done) {
  store::Pinning pinning{.intent = store::Pinning::Intent::restore, .first_page = after.empty()};
  {
    const std::scoped_lock lock{mutex_};
    pinning.pins = table_.page_after(after);
  }
  pinning.last_page = pinning.pins.size() < store::Pin::max_in_a_page;
  ask(board, std::move(pinning), false, done);
}

/// Returns whether this node has now read up to the answer's version.
bool Orders::take_page(const store::PinCursor& asked, const store::Pins& answer) {
  Changes changes;
  std::unique_lock lock{mutex_};
  // Another lane's answer may have overtaken this one.
  if (asked == cursor_) {
    if (answer.outcome == store::Pins::Outcome::from_start) {
      table_.unconfirm_all();
      reading_from_start_ = true;
      cursor_.began = answer.version;
    }
    for (const store::Pin& pin : answer.page) apply(pin, changes);
    cursor_.known = answer.version;
    cursor_.read = answer.read;
    if (cursor_.read == cursor_.known && std::exchange(reading_from_start_, false)) {
      for (const std::string& name : table_.unconfirmed()) apply({name}, changes);
    }
  }
  const bool up_to_date = cursor_.read >= answer.version;
  lock.unlock();
  tell(changes);
  return up_to_date;
}

void Orders::end_poll(Outcome outcome) {
  polling_ = false;
  if (outcome == Outcome::done) {
    known_ = true;
    if (std::exchange(said_unknown_, false))
      log_(LogLevel::info, "this node has read operators' orders from Redis, and obeys them");
  } else if (!known_ && !std::exchange(said_unknown_, true)) {
    log_(LogLevel::error,
         "this node cannot read operators' orders from Redis, so until it can it knows of no ban, trip or "
         "set rate");
  }
}

}  // namespace penstock::engine
