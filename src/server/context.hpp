#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/desk.hpp"
#include "queue/service.hpp"
#include "server/ad_hoc_policies.hpp"
#include "server/conversation.hpp"
#include "server/semaphore.hpp"
#include "server/settings.hpp"

namespace penstock::server {

/// For a semaphore whose every refusal is an incident. `description` is a literal.
std::function<void()> noting(engine::Engine& engine, store::Incident incident, std::string_view description);

/// What all threads share.
struct Commons {
  engine::Engine& engine;
  Settings settings;
  Semaphore connections{
      settings.max_connections,
      noting(engine, store::Incident::connections_full,
             "a client was turned away; see --max-connections and the limit on open files")};
  Semaphore held{settings.max_held};
  Semaphore body_memory{settings.max_body_memory,
                        noting(engine, store::Incident::buffers_full,
                               "a request was refused, as too many large ones are arriving at once")};
  Semaphore transaction_memory{settings.max_transaction_memory,
                               noting(engine, store::Incident::buffers_full,
                                      "a transaction was refused, as too many large ones are open at once")};
  Semaphore reply_memory{settings.max_reply_memory,
                         noting(engine, store::Incident::buffers_full,
                                "a request was refused, as too many large replies are under way at once")};
  queue::Service queues{engine};
};

/// What the conversations of one thread share, in whatever protocol.
struct Context {
  /// The memory store has no lane.
  Context(Commons& commons, store::Lane* its_lane)
      : engine(commons.engine),
        settings(commons.settings),
        held(commons.held),
        body_memory(commons.body_memory),
        transaction_memory(commons.transaction_memory),
        reply_memory(commons.reply_memory),
        queues(commons.queues),
        lane(its_lane),
        desk(engine, its_lane) {}

  /// For a request that would have waited, had `held` had room.
  void note_held_answers_full() const;

  engine::Engine& engine;
  const Settings& settings;
  Semaphore& held;
  Semaphore& body_memory;
  Semaphore& transaction_memory;
  Semaphore& reply_memory;
  queue::Service& queues;
  // This thread's event loop, and what brings the queues' answers to it. Its worker sets both.
  boost::asio::io_context* loop = nullptr;
  std::shared_ptr<queue::Mailbox> mailbox;
  const store::Lane* lane;
  engine::Desk desk;

  AdHocPolicies ad_hoc;
  /// When Redis last finished deciding a request for this thread.
  Steady::time_point store_heard_at;
  /// The least time that it has taken to.
  Steady::duration quickest_answer = Steady::duration::max();

  // Memory to reuse, for requests that are being taken to the desk.
  engine::Job job;
  std::vector<engine::Job> jobs;
};

}  // namespace penstock::server
