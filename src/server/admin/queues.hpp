#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "queue/accounts.hpp"
#include "server/admin/call.hpp"

namespace penstock::server::admin {

/// One for each of the call's rules' queues. It is empty where Redis did not answer.
using QueueCounts = std::vector<std::optional<queue::Counts>>;

/// Calls `done` on the office's thread, within a second however slow Redis is.
void count_queues(const Call& call, std::function<void(const QueueCounts&)> done);

}  // namespace penstock::server::admin
