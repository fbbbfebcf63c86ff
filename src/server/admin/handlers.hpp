// The admin API. docs/admin.md says what each takes and gives.
#pragma once

#include "engine/journal.hpp"
#include "server/admin/call.hpp"

namespace penstock::server::admin {

void metrics(const Call& call);

// status.cpp
void status(const Call& call);
void traffic(const Call& call);

// counters.cpp
void inspect(const Call& call);
void reset(const Call& call);
/// Logs and journals, on this node, who did something that leaves no order to say so. `key` is a hash, or
/// empty.
void note_change(const Call& call, const std::string& key, const engine::KeyLabel& label,
                 const std::string& event);
/// Calls `next` when the other nodes have had time to hear of a notice that has just been given.
void once_others_have_heard(const Call& call, const std::function<void()>& next);
enum class Counters : std::uint8_t { ban, use_and_ban };
/// For a call whose key has been checked. It responds by itself only if the store does not confirm it.
void clear_counters(const Call& call, Counters which, std::function<void()> next);

// queues.cpp
void dead(const Call& call);
void redrive(const Call& call);

// orders.cpp
void set(const Call& call);
void unset(const Call& call);
void ban(const Call& call);
void unban(const Call& call);
void trip(const Call& call);
void force_close(const Call& call);
void automate(const Call& call);

}  // namespace penstock::server::admin
