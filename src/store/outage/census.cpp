#include "store/outage/census.hpp"

#include <algorithm>

#include "rules/limit.hpp"

namespace penstock::store {

void Census::note_first_use(rules::Name limit) {
  const std::scoped_lock lock{mutex_};
  const auto [roll, is_new] = rolls_.try_emplace(limit.id);
  if (is_new) {
    roll->second.topic = rules::KeyId::of("nodes\n", limit.text);
    limit_of_topic_[roll->second.topic] = limit.id;
  }
  roll->second.calls_left = calls_after_use;
  noted_[limit.id % noted_.size()].store(limit.id + 1, std::memory_order_relaxed);
}

std::int64_t Census::nodes_using(rules::Name limit) const {
  const std::scoped_lock lock{mutex_};
  const auto roll = rolls_.find(limit.id);
  return roll != rolls_.end() && roll->second.nodes > 0 ? roll->second.nodes : expected_nodes_;
}

std::vector<rules::KeyId> Census::due(Instant now, std::size_t most) {
  std::vector<rules::KeyId> topics;
  const std::scoped_lock lock{mutex_};
  for (auto& [id, roll] : rolls_) {
    if (topics.size() == most) break;
    if (roll.calls_left == 0 || std::chrono::abs(now - roll.called) < time_between_calls) continue;
    --roll.calls_left;
    roll.called = now;
    noted_[id % noted_.size()].store(0, std::memory_order_relaxed);
    topics.push_back(roll.topic);
  }
  return topics;
}

void Census::hear(std::span<const rules::KeyId> rolls, std::span<const std::int64_t> counts) {
  const std::scoped_lock lock{mutex_};
  for (std::size_t i = 0; i < std::min(rolls.size(), counts.size()); ++i) {
    Roll& roll = rolls_.at(limit_of_topic_.at(rolls[i]));
    if (counts[i] < roll.nodes && ++roll.times_lower < calls_before_a_fall) continue;
    roll.nodes = std::clamp<std::int64_t>(counts[i], 1, rules::max_nodes);
    roll.times_lower = 0;
  }
}

}  // namespace penstock::store
