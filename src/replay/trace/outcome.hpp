#pragma once

#include <optional>
#include <penstock/ticket.hpp>
#include <string_view>

namespace penstock::replay {

/// 5xx is a failure, as is 0, which proxies write for no answer. Empty if it is not an HTTP status.
std::optional<Outcome> outcome_of_status(std::string_view status);
/// An outcome's name, a usual word for success or failure, or an HTTP status.
std::optional<Outcome> outcome_in(std::string_view text);

}  // namespace penstock::replay
