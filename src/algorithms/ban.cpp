#include "algorithms/ban.hpp"

#include <algorithm>

namespace penstock::algorithms {

void BanState::recover_from_clock_step(const Ban& ban, Instant now) {
  if (until - length <= now && std::ranges::all_of(strikes, [&](Instant at) { return at <= now; })) return;
  until = std::min(until, now + length);
  std::erase_if(strikes, [&](Instant at) { return at <= now - ban.within; });
  for (Instant& at : strikes) at = std::min(at, now);
}

Instant BanState::strike(const Ban& ban, Instant now) {
  const Micros memory = ban.longest > ban.first_length ? ban.longest : Micros{0};
  std::erase_if(strikes, [&](Instant at) { return at <= now - ban.within; });
  strikes.push_back(now);
  if (std::ssize(strikes) < ban.after)
    return std::max(until + memory, std::ranges::max(strikes) + ban.within);

  strikes.clear();
  length = now < until + memory ? std::clamp(2 * length, ban.first_length, ban.longest) : ban.first_length;
  until = now + length;
  return until + memory;
}

}  // namespace penstock::algorithms
