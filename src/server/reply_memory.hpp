// A request for many answers reserves memory for its largest possible reply before anything is charged, since
// a refusal afterwards would lose what had been.
#pragma once

#include <cstddef>
#include <string_view>

#include "rules/rulebook.hpp"
#include "server/semaphore.hpp"

namespace penstock::server {

/// What one answer counts as without its fallback: its Decision, and the text that stands for it.
constexpr std::size_t answer_bytes = 512;
constexpr std::size_t max_reply_bytes = std::size_t{16} << 20U;
/// A reply this small is not worth counting against the shared bound.
constexpr std::size_t small_reply_bytes = 8192;

constexpr std::string_view reply_too_large =
    "the reply could exceed 16 MiB, counting 512 bytes and any fallback for each answer; ask for fewer at "
    "once";
constexpr std::string_view reply_memory_full = "too many large replies are under way at once";

/// What a check's answer holds beyond answer_bytes while the policy's breaker is open.
inline std::size_t fallback_bytes(const rules::Policy& policy) {
  return policy.breaker != nullptr ? policy.breaker->rule.fallback.size() : 0;
}

/// Adds a reply to `permit`. False if there is no room for it.
[[nodiscard]] inline bool reserve_reply(Semaphore& memory, Semaphore::Permit& permit, std::size_t bytes) {
  return bytes <= small_reply_bytes || memory.try_extend(permit, bytes);
}

}  // namespace penstock::server
