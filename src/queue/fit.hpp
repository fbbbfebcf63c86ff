// Whether a job's cost fits the sizes that its limits have for its keys.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/planner.hpp"

namespace penstock::queue {

/// Whether the claim costs more than its limit's present size. A closed limit only pauses a job.
inline bool is_oversized(const store::Claim& claim) { return !claim.limit->closed() && !claim.can_fit(); }

/// A job that was accepted while `adapt` had raised a limit waits for that size to return. A new job is not
/// accepted on that hope.
enum class Stage : std::uint8_t { submitted, accepted };

/// Why no wait would get the job through, if none would: it fits neither a limit's present size nor any that
/// the rules give its key from now on.
std::optional<std::string> never_fits(engine::Engine& engine, const engine::Job& check, Attributes attributes,
                                      Stage stage);

}  // namespace penstock::queue
