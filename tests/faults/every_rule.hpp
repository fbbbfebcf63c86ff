#pragma once

#include <string>

namespace penstock::tests {

/// Expects windows, logs, slots, probes and a breaker that two nodes share to work on this Redis.
void use_every_kind_of_rule(const std::string& url);

}  // namespace penstock::tests
