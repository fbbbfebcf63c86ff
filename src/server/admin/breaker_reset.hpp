#pragma once

#include "server/admin/call.hpp"

namespace penstock::server::admin {

/// What `reset` does for a breaker. It is in orders.cpp, as it reaches other nodes the way that orders do.
void reset_breaker(const Call& call);

}  // namespace penstock::server::admin
