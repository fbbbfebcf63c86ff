#include "algorithms/window.hpp"

#include <algorithm>
#include <utility>

namespace penstock::algorithms {
namespace {

constexpr int slices_in_a_period = 32;

std::size_t count_expired(const Ledger& ledger, Instant now) {
  const auto entries = ledger.entries();
  if (entries.empty() || entries.front().expires > now) return 0;
  return std::ranges::upper_bound(entries, now, {}, &Ledger::Entry::expires) - entries.begin();
}

}  // namespace

Window Window::fixed(Rate rate, Micros utc_offset) {
  return {.count = rate.count, .slice = rate.period, .shift = floor_mod(utc_offset, rate.period)};
}

Window Window::from_first_request(Rate rate) {
  Window window = log(rate);
  window.joins_newest = true;
  return window;
}

Window Window::sliding(Rate rate) {
  return {.count = rate.count, .slice = rate.period / slices_in_a_period, .lag = rate.period - Micros{1}};
}

Window Window::log(Rate rate) { return {.count = rate.count, .lag = rate.period - Micros{1}}; }

Instant Window::expiry(Instant now) const {
  return now - floor_mod(now.time_since_epoch() + shift, slice) + slice + lag;
}

void Ledger::append(Instant expires, std::int64_t units) {
  const std::size_t count = entries().size();
  // Only charges can fill the ledger. They then push the newest entry later, which errs towards refusing.
  if (count == 0 || (expires > entries_.back().expires && count < max_log_entries)) {
    entries_.push_back({expires, total_before(count)});
  }
  entries_.back().expires = std::max(entries_.back().expires, expires);
  entries_.back().total += units;
}

void Ledger::cut_off_at(Instant latest) {
  const std::uint64_t total = entries_.back().total;
  const std::span<const Entry> all = entries();
  entries_.resize(first_ + (std::ranges::lower_bound(all, latest, {}, &Entry::expires) - all.begin()));
  entries_.push_back({latest, total});
}

void Ledger::drop_units(std::int64_t oldest) {
  const std::uint64_t base = dropped_;
  const auto goes = [&](const Entry& entry) { return std::cmp_less_equal(entry.total - base, oldest); };
  const std::span<const Entry> all = entries();
  drop_entries(std::ranges::partition_point(all, goes) - all.begin());
  dropped_ = base + oldest;
}

void Ledger::drop_entries(std::size_t oldest) {
  dropped_ = total_before(oldest);
  first_ += oldest;
  // Closing the gap only when it is half the storage keeps the cost for each entry constant.
  if (first_ * 2 > entries_.size()) {
    entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(first_));
    first_ = 0;
  }
}

WindowMeter::WindowMeter(const Window& window, Ledger& ledger, Instant now, Micros wall_offset)
    : window_(&window),
      ledger_(&ledger),
      now_(now),
      wall_offset_(wall_offset),
      expired_(count_expired(ledger, now)),
      used_(static_cast<std::int64_t>(ledger.total_before(ledger.entries().size()) -
                                      ledger.total_before(expired_))) {}

bool WindowMeter::recover_from_clock_step() {
  const Instant latest = window_->latest_expiry(now_);
  if (used_ == 0 || ledger_->entries().back().expires <= latest) return false;
  ledger_->drop_entries(std::exchange(expired_, 0));
  ledger_->cut_off_at(latest);
  return true;
}

Micros WindowMeter::reset_after() const {
  return used_ == 0 ? Micros{0} : ledger_->entries().back().expires - now_;
}

Micros WindowMeter::refill_after(std::int64_t kept) const {
  return time_to_free(std::min(used_, std::max<std::int64_t>(1, used_ + kept + 1 - size())));
}

Micros WindowMeter::retry_after(std::int64_t need, std::int64_t kept) const {
  return time_to_free(used_ + kept + need - size());
}

Micros WindowMeter::time_to_free(std::int64_t units) const {
  if (units <= 0) return Micros{0};
  const std::uint64_t base = ledger_->total_before(expired_);
  const auto live = ledger_->entries().subspan(expired_);
  const auto frees_too_few = [&](const Ledger::Entry& entry) {
    return std::cmp_less(entry.total - base, units);
  };
  return std::ranges::partition_point(live, frees_too_few)->expires - now_;
}

void WindowMeter::add(std::int64_t units) {
  ledger_->drop_entries(std::exchange(expired_, 0));
  units = std::min(units, max_used - used_);
  if (units == 0) return;
  const bool joins = window_->joins_newest && used_ > 0;
  ledger_->append(
      joins ? ledger_->entries().back().expires : window_->expiry(now_ + wall_offset_) - wall_offset_, units);
  used_ += units;
}

void WindowMeter::give_back(std::int64_t units) {
  ledger_->drop_entries(std::exchange(expired_, 0));
  units = std::min(units, used_);
  ledger_->drop_units(units);
  used_ -= units;
}

}  // namespace penstock::algorithms
