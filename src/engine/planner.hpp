// Turns a request into the claims that a store can apply.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <penstock/attributes.hpp>
#include <string>

#include "rules/rulebook.hpp"
#include "store/plan.hpp"

namespace penstock::engine {

constexpr std::size_t max_attributes = 64;
/// Applies to the values that the policy reads.
constexpr std::size_t max_value_bytes = 8192;

struct Request {
  store::Action action = store::Action::take;
  Attributes attributes{};
  std::int64_t cost = 1;
  /// If not, a limit that would admit it with a wait refuses it.
  bool can_wait = true;
  store::TicketId ticket = 0;
};

/// Fills `plan`, or says what is wrong with the request. That message holds no attribute value.
[[nodiscard]] std::optional<std::string> make_plan(const rules::Policy& policy, const Request& request,
                                                   store::Plan& plan);

}  // namespace penstock::engine
