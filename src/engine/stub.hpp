// What a ticket says. It is all that a node needs to take a report, and holds no attribute value.
#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/adapt/lesson.hpp"
#include "store/plan.hpp"

namespace penstock::engine {

/// A slot or probe that a ticket holds in the store.
struct Hold {
  rules::KeyId key{};
  algorithms::Micros lease{0};
  bool probe = false;
  bool shadow = false;  ///< Its limit may not have given it.

  friend bool operator==(const Hold&, const Hold&) = default;
};

/// Something to do to one hold.
struct Chore {
  [[nodiscard]] store::Plan plan(const rules::Rulebook& book) const;

  store::Action action = store::Action::release;
  store::TicketId ticket = 0;
  Hold hold{};
};

/// The circuit that let a call through, and in which of its states.
struct Passage {
  rules::Name breaker{};
  rules::KeyId circuit{};
  std::uint64_t epoch = 0;
  bool probe = false;
};

/// A flag that one thread may set while others read or copy it.
class SharedFlag {
 public:
  SharedFlag() = default;
  SharedFlag(const SharedFlag& other) noexcept : value_(static_cast<bool>(other)) {}
  SharedFlag& operator=(const SharedFlag& other) noexcept {
    value_.store(static_cast<bool>(other), std::memory_order_relaxed);
    return *this;
  }

  void set() { value_.store(true, std::memory_order_relaxed); }
  explicit operator bool() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> value_{false};
};

struct Stub {
  /// Empty if `text` is not a ticket. A name that `book` lacks is left out.
  static std::optional<Stub> parse(std::string_view text, const rules::Rulebook& book);
  /// base64url, with a checksum.
  [[nodiscard]] std::string text() const;

  store::TicketId id = 0;
  std::optional<rules::Name> retries_of{};  ///< The policy, if it has `retry`.
  std::int64_t attempt = 1;
  /// The caller's turn. Reading the clock takes as long as the rest of a closed breaker's check, so it is
  /// left out where nothing depends on the ticket's age.
  std::optional<Instant> turn{};
  std::optional<Passage> passage{};
  boost::container::small_vector<Hold, 1> holds{};
  std::optional<Lesson> lesson{};
  bool degraded = false;   ///< Redis may not know of its holds.
  bool doubled = false;    ///< Redis fell silent on it, so it may have them as well as the issuing node.
  SharedFlag travelled{};  ///< It has been text, of which there may be copies.
};

constexpr std::string_view garbled_ticket =
    "this is not a ticket from a check, or it was cut short or altered";

}  // namespace penstock::engine
