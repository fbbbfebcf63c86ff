#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "algorithms/breaker.hpp"
#include "rules/breaker.hpp"
#include "store/board.hpp"

namespace penstock::engine {

/// One breaker for one key, as one node sees it. It takes no lock and does no I/O.
///
/// A change takes effect here at once, and is then proposed to the fleet by compare-and-set. One that rests
/// on this node's results alone, because it is sick or cut off, stays its own until it has closed again.
class Circuit {
 public:
  using Micros = algorithms::Micros;

  /// The epoch of a ticket from a closed circuit that had yet to look up its record. It counts in any closed
  /// state.
  static constexpr std::uint64_t any_epoch = UINT64_MAX;

  /// What each call needs to know of the world.
  struct Context {
    const algorithms::Breaker& settings;
    Instant now;
    bool linked;  ///< The fleet can be reached.
  };

  struct Admission {
    std::uint64_t epoch = 0;
    /// The call must also get a probe.
    bool probe = false;
    /// Above zero if it is refused.
    Micros retry_after{0};
  };

  /// Whether admit would let any call through, whatever the time.
  [[nodiscard]] bool admits_all() const { return !state_.open && !ramping_ && !looking_up_; }
  /// A look leaves no trace.
  Admission admit(const Context& context, bool looks);

  // Each does nothing unless the state of that epoch still holds.
  void count(const Context& context, std::uint64_t epoch, bool failed) {
    if (state_.open || !is_current(epoch)) return;
    tally_.add(failed, context.now, context.settings.window);
    note_due_ = true;
    if (failed || suspect_ || context.now >= next_review_) weigh(context, failed);
  }
  void throttle(const Context& context, std::uint64_t epoch, std::optional<Micros> pause);
  /// For a probe that has failed here, in a fleet large enough to have one sick node.
  void fail_probe(std::uint64_t epoch) { probes_failed_here_ += epoch == state_.epoch ? 1 : 0; }
  void hear_of_probes(const Context& context, std::uint64_t epoch, algorithms::Counts ended);

  // Its part in an exchange with the board.
  [[nodiscard]] bool has_business() const {
    return note_due_ || standing_ == Standing::proposed || watching_since_ || probes_asked_ || returning() ||
           looking_up_;
  }
  /// For a new circuit that may have a record which this node has dropped. Its next exchange asks for the
  /// record, and meanwhile it is closed and counts the results of any epoch.
  void begin_lookup() { looking_up_ = true; }
  void end_lookup() { looking_up_ = false; }
  void post(const Context& context, const rules::KeyId& key, const rules::Breaker& breaker,
            store::Posting& posting);
  /// Whether to ask how the probes are going, in case a node died between ending the last and saying so.
  bool take_probes_asked() { return std::exchange(probes_asked_, false); }
  void note_lost() { note_due_ = true; }
  void judge(const Context& context, std::span<const std::string> others_notes);
  void adopt(const algorithms::BreakerState& shared, Instant version, Instant now);
  void board_lost_state(Instant now);

  /// Closes it, unless it has changed since the operator asked at `asked`.
  void reset(const Context& context, Instant asked, bool in_a_fleet);
  /// The clock has stepped back by `-step`. What is left of an opening or a ramp keeps its length.
  void shift(Micros step, Instant now);

  [[nodiscard]] const algorithms::BreakerState& state() const { return state_; }
  [[nodiscard]] algorithms::Counts window(Instant now, Micros span) const {
    return tally_.window.total(now, span);
  }
  [[nodiscard]] bool own() const { return standing_ == Standing::own; }
  [[nodiscard]] bool proposed() const { return standing_ == Standing::proposed; }
  /// Whether a new circuit would do just as well.
  [[nodiscard]] bool spent(Instant now, Micros window) const;
  /// Whether it may be dropped for want of room: it refuses no call, has no failure in its window, and has
  /// nothing to propose.
  [[nodiscard]] bool evictable(Instant now, Micros window, Micros ramp) const;
  [[nodiscard]] Instant last_active() const;
  [[nodiscard]] bool has_record() const { return version_ != Instant{}; }

 private:
  enum class Standing : std::uint8_t { agreed, proposed, own };

  [[nodiscard]] bool is_current(std::uint64_t epoch) const {
    return epoch == state_.epoch || (!state_.open && (looking_up_ || epoch == any_epoch));
  }
  [[nodiscard]] bool returning() const { return own() && !state_.open; }
  [[nodiscard]] bool record_lapsed(Instant now) const;
  void weigh(const Context& context, bool failed);
  void rejoin();
  void resume_from(const algorithms::BreakerState& shared);
  void bring_out_of_the_future(Instant now);
  bool wants_others(const Context& context);
  void change(algorithms::BreakerState next, bool for_the_fleet);
  void install(const algorithms::BreakerState& next);

  algorithms::BreakerState state_;
  algorithms::Tally tally_;
  Instant next_review_{};
  Standing standing_ = Standing::agreed;
  bool ramping_ = false;
  bool looking_up_ = false;
  bool note_due_ = false;
  bool probes_asked_ = false;
  bool review_due_ = false;
  bool failed_since_look_ = false;
  /// Judged alone, its results look bad, so that even a success can make up min_calls.
  bool suspect_ = false;

  algorithms::BreakerState shared_;
  Instant version_{};
  std::uint64_t epoch_before_ = 0;
  algorithms::Counts ended_probes_;
  std::int64_t probes_failed_here_ = 0;
  /// It may be the one sick node, so it lets the others have the first chance at the probes, and blames
  /// itself first once they have passed.
  bool stands_back_ = false;
  std::int64_t ramp_credit_ = 0;
  std::optional<Instant> watching_since_;
  Instant looked_at_{};
};

/// The key of a half-open circuit's probes.
rules::KeyId probe_key(const rules::KeyId& circuit, std::uint64_t epoch);

}  // namespace penstock::engine
