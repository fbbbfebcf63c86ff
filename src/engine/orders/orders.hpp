#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <penstock/options.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "engine/fleet_clock.hpp"
#include "engine/journal.hpp"
#include "engine/orders/notice.hpp"
#include "engine/orders/order.hpp"
#include "engine/orders/order_index.hpp"
#include "engine/orders/pin_table.hpp"
#include "rules/breaker.hpp"
#include "store/board.hpp"
#include "store/incidents.hpp"

namespace penstock::engine {

/// The operators' orders in force. They are pins on the board, of which every node keeps a whole copy, so a
/// request never waits for them, and they hold while Redis is away. Thread-safe.
class Orders {
 public:
  static constexpr std::chrono::milliseconds time_between_polls{250};
  /// For each kind of order, and of notice.
  static constexpr std::size_t max_of_a_kind = 100'000;
  /// For orders on every key of a rule, which the rules bound.
  static constexpr std::size_t any_number = 1'000'000'000;

  /// A ban, or a breaker that is forced.
  struct Injunction {
    Order::Kind kind = Order::Kind::ban;
    std::optional<std::chrono::milliseconds> time_left{};  ///< Empty if it has no end.
  };
  struct Ruling {
    std::optional<rules::Size> size{};
    std::optional<Injunction> ban{};
  };
  enum class Outcome : std::uint8_t { done, full, unanswered };
  using Callback = std::function<void(Outcome)>;

  /// Hears each notice once, on the node that gave it before `change` is done.
  using NoticeCallback = std::function<void(const Notice&)>;

  /// `shared` is false for the memory store, which has no board.
  Orders(FleetClock& clock, bool shared, Journal& journal, store::Incidents& incidents, Log log,
         NoticeCallback on_notice);

  /// False on Redis until the orders have been read once, or an ACL has shown that they never can be.
  [[nodiscard]] bool known() const { return known_.load(std::memory_order_acquire); }

  /// If not, the next two have nothing to say.
  [[nodiscard]] bool any() const { return index_.any(); }
  /// `values` are packed. Without them, only orders for every key count.
  [[nodiscard]] Ruling on(const rules::Limit& limit, std::string_view values) const;
  [[nodiscard]] std::optional<Injunction> on(const rules::Breaker& breaker,
                                             const rules::KeyId& circuit) const;
  /// By Order::name, if it is in force.
  [[nodiscard]] std::optional<Order> find(const std::string& name) const;
  /// Newest first. Past `most`, it leaves out the oldest of the orders on one key.
  [[nodiscard]] std::vector<Order> in_force(std::size_t most = SIZE_MAX) const;
  [[nodiscard]] std::size_t count(Order::Kind kind) const;
  /// When an operator last reset that circuit, alone or with the rest of its breaker. The epoch if not
  /// lately.
  [[nodiscard]] Instant last_reset(rules::Name breaker, const rules::KeyId& circuit) const;

  /// Puts pins up or takes them down, and learns of all others. Their ends are by the fleet's clock. The
  /// memory store has no board. Calls `done` once, from the board's loop or before returning.
  void change(std::vector<store::Pin> pins, store::Board* board, const Callback& done,
              std::size_t most_of_a_kind = max_of_a_kind);

  /// Hears of other nodes' changes, and clears away orders that have ended, if either is due. Only one thread
  /// may call these two.
  void poll(store::Board* board);
  [[nodiscard]] bool polling() const { return polling_; }

 private:
  /// What has changed under the lock, to be told of outside it.
  struct Changes {
    struct OfOrder {
      Order order;
      std::string_view event;  ///< Empty if it is new.
    };
    std::vector<OfOrder> orders;
    std::vector<Notice> notices;
  };

  [[nodiscard]] algorithms::Micros skew() const { return skew_at_last_poll_.load() + clock_.stepped_back(); }
  [[nodiscard]] Instant pin_time() const;
  [[nodiscard]] Order by_the_fleets_clock(Order order) const;
  Outcome change_here(const std::vector<store::Pin>& pins, std::size_t most_of_a_kind);
  void tell(const Changes& changes);
  void announce(const Order& order, std::string_view event);

  // These need the lock.
  void apply(const store::Pin& pin, Changes& changes);
  void drop_ended(Changes& changes);

  // orders_sync.cpp
  void ask(store::Board& board, store::Pinning pinning, bool sets_clock, const Callback& done);
  void hear(store::Board& board, const store::Pinning& asked, const store::Pins& answer,
            const Callback& done);
  void restore(store::Board& board, const std::string& after, const Callback& done);
  bool take_page(const store::PinCursor& asked, const store::Pins& answer);
  void end_poll(Outcome outcome);

  FleetClock& clock_;
  Journal& journal_;
  store::Incidents& incidents_;
  Log log_;
  NoticeCallback on_notice_;

  std::atomic<bool> known_;
  /// Less the clock's steps back until then, so that skew() follows a later step before the board confirms
  /// it.
  std::atomic<algorithms::Micros> skew_at_last_poll_{algorithms::Micros{0}};
  std::atomic<bool> knows_time_{false};
  OrderIndex index_;

  mutable std::mutex mutex_;
  PinTable table_;
  store::PinCursor cursor_;
  bool reading_from_start_ = false;

  bool said_unknown_ = false;
  bool polling_ = false;
  std::optional<Instant> polled_at_;
};

}  // namespace penstock::engine
