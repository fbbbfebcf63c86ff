#include "engine/orders/pin_table.hpp"

namespace penstock::engine {

const PinTable::Entry* PinTable::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

bool PinTable::has_room(std::span<const store::Pin> pins, std::size_t most) const {
  std::map<std::uint8_t, std::size_t> added;
  for (const store::Pin& pin : pins) {
    const Entry* old = find(pin.name);
    if (pin.text.empty() || (old != nullptr && old->pin.kind() == pin.kind())) continue;
    if (count(pin.kind()) + ++added[pin.kind()] > most) return false;
  }
  return true;
}

const PinTable::Entry* PinTable::first_ended(Instant now) const {
  return ends_.empty() || ends_.begin()->first > now ? nullptr : find(ends_.begin()->second);
}

std::vector<store::Pin> PinTable::page_after(std::string_view name) const {
  std::vector<store::Pin> page;
  for (auto next = entries_.upper_bound(name);
       next != entries_.end() && page.size() < store::Pin::max_in_a_page; ++next)
    page.push_back(next->second.pin);
  return page;
}

void PinTable::apply(const store::Pin& pin, std::shared_ptr<const Order> order) {
  if (const auto old = entries_.find(pin.name); old != entries_.end()) {
    --counts_.at(old->second.pin.kind());
    ends_.erase({old->second.pin.until, old->first});
    entries_.erase(old);
  }
  if (pin.text.empty()) return;
  const std::string& name = entries_.emplace(pin.name, Entry{pin, std::move(order)}).first->first;
  ++counts_.at(pin.kind());
  if (pin.until != Instant{}) ends_.emplace(pin.until, name);
}

void PinTable::unconfirm_all() {
  for (auto& [name, entry] : entries_) entry.confirmed = false;
}

std::vector<std::string> PinTable::unconfirmed() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (!entry.confirmed) names.push_back(name);
  }
  return names;
}

}  // namespace penstock::engine
