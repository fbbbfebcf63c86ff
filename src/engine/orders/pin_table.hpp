#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/orders/order.hpp"
#include "store/pins.hpp"

namespace penstock::engine {

/// A node's copy of the board's pins, those of later releases too, which a restore must not lose. Its times
/// are pin time. Not thread-safe.
class PinTable {
 public:
  struct Entry {
    store::Pin pin{};
    std::shared_ptr<const Order> order{};  ///< Null if it is not one.
    /// False from when a reading from the start begins until that reading has come to this pin.
    bool confirmed = true;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  [[nodiscard]] const Entries& entries() const { return entries_; }
  /// Null if there is none.
  [[nodiscard]] const Entry* find(std::string_view name) const;
  [[nodiscard]] std::size_t count(std::uint8_t kind) const { return counts_.at(kind); }
  /// Whether putting these up would keep each of their kinds within `most`.
  [[nodiscard]] bool has_room(std::span<const store::Pin> pins, std::size_t most) const;
  /// Null unless a pin has ended by then.
  [[nodiscard]] const Entry* first_ended(Instant now) const;
  /// The next pins in order of name, for a restore.
  [[nodiscard]] std::vector<store::Pin> page_after(std::string_view name) const;

  /// Puts the pin up, or takes it down.
  void apply(const store::Pin& pin, std::shared_ptr<const Order> order);
  void confirm(const std::string& name) { entries_.at(name).confirmed = true; }
  void unconfirm_all();
  [[nodiscard]] std::vector<std::string> unconfirmed() const;

 private:
  Entries entries_;
  /// The names are those in `entries_`.
  std::set<std::pair<Instant, std::string_view>> ends_;
  std::array<std::size_t, 256> counts_{};
};

}  // namespace penstock::engine
