// What a job's check says of whom it waits with, and for what.
#pragma once

#include <cstdint>
#include <optional>
#include <penstock/decision.hpp>

#include "engine/planner.hpp"
#include "queue/format.hpp"

namespace penstock::queue {

/// The limit as the rules have it, of which a claim's may be another size. Null for a guard or a probe.
const rules::Limit* limit_behind(const store::Claim& claim, const engine::Job& check);

/// The same for jobs that answer to the same counters, at the same sizes, and to the same circuit. A job that
/// is too costly for a limit's present size waits in a line for its cost, where it holds up no cheaper job.
Mark line_of(const engine::Job& check, Attributes attributes);

/// What stands for the counter or circuit that refused. Empty if every job would meet the same refusal.
std::optional<std::uint64_t> own_refuser(const engine::Job& check, const Decision& refusal,
                                         bool on_a_cluster);

}  // namespace penstock::queue
