#pragma once

#include <absl/container/flat_hash_set.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <optional>
#include <span>
#include <utility>

#include "redis/client.hpp"
#include "store/redis/batch.hpp"
#include "store/redis/redis_store.hpp"
#include "store/redis/throttle.hpp"
#include "store/tags.hpp"

namespace penstock::store {

/// Gets tasks to Redis in batches, one tag to a batch. Whatever arrives while a server has calls in flight
/// goes into the next ones, so an idle lane sends at once and a busy one sends less for each task the busier
/// it gets. A task waits for that only so long, or a slow Redis would cost it two round trips.
class Batcher final : private redis::Client::Listener {
 public:
  enum class Mishap : std::uint8_t {
    away,      ///< Redis is away.
    overload,  ///< Redis is answering, but the task could not be sent in time, or its reply is overdue.
    moving,    ///< Its slot is on its way to another server. It can go again key by key.
  };
  /// What Redis has made of a task that met a mishap.
  enum class Fate : std::uint8_t {
    not_run,
    unknown,    ///< on_decided may yet hear of it, without a recipient.
    in_outbox,  ///< As unknown, but it must arrive, and will be sent again until it has.
  };
  /// Whether a tag's server can take a delivery.
  enum class Readiness : std::uint8_t { ready, failing, unreachable };

  /// Each task's recipient is passed on in one call, from the loop. It may add more tasks.
  class Listener {
   public:
    /// `travel` is how long the call took, apart from waiting in Redis.
    virtual void on_decided(Batch& batch, Steady::duration travel) = 0;
    virtual void on_mishap(const Task& task, Recipient& recipient, Mishap mishap, Fate fate) = 0;
    /// A delivery has been confirmed. Its tasks end in no other call.
    virtual void on_delivered() = 0;

   protected:
    ~Listener() = default;
  };

  /// Runs `loop` as redis::Client does.
  Batcher(RedisStore& store, redis::Loop& loop, Listener& listener);

  /// False, leaving `recipient` alone, if its Redis is away. On a Cluster the task must have its keys, all
  /// with one tag, and only one key while that tag is moving.
  [[nodiscard]] bool add(const Task& task, Recipient& recipient);
  [[nodiscard]] bool is_moving(Tag tag);
  [[nodiscard]] Readiness readiness(Tag tag);
  /// Sends it ahead of the tasks that are added later, unless it is on its way already. Its tag must be
  /// ready.
  void deliver(const Delivery& delivery);
  [[nodiscard]] std::size_t deliveries_under_way() const { return delivering_.size(); }
  /// The tasks that it holds.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Whether the loop has something to send when it next runs.
  [[nodiscard]] bool about_to_send() const { return turn_.is_set(); }

  [[nodiscard]] redis::Health health() const;
  Workload take_workload() { return std::exchange(workload_, {}); }
  redis::Client& client() { return client_; }

 private:
  struct Queue;
  struct Parcel {
    explicit Parcel(RedisStore& store) : batch(store.spent_keys(), store.fallback()->last_known()) {}

    Batch batch;
    Tag tag = 0;
    Queue* queue = nullptr;
    Steady::time_point since;  ///< Of its oldest task.
    Steady::time_point sent_at;
    std::optional<CallId> id;
    bool urgent = false;
    bool is_delivery = false;
    bool abandoned = false;  ///< It was sent, and its tasks have ended without its reply.
    bool late = false;       ///< Redis fell silent on it.
  };
  /// Parcels move from list to list without allocating.
  using Parcels = std::list<Parcel>;

  /// The parcels for one server.
  struct Queue {
    explicit Queue(Steady::duration patience) : throttle(patience) {}

    Parcels& unsent(bool of_urgent) { return of_urgent ? urgent : ordinary; }

    Parcels urgent;
    Parcels ordinary;
    Parcels in_flight;
    /// They wait for a Redis that has fallen silent to run them after all.
    Parcels late;
    std::size_t weight_in_flight = 0;
    std::size_t added_since_sending = 0;
    /// It has a task that nobody waits for, so the loop may not be run again to send it later.
    bool hurried = false;
    Throttle throttle;
    redis::Health last_call;
    Steady::time_point failed_at;
  };

  struct TagState {
    /// The unsent parcel that new tasks join.
    Parcel*& open(bool of_urgent) { return of_urgent ? urgent : ordinary; }

    redis::Slot slot = 0;
    Parcel* urgent = nullptr;
    Parcel* ordinary = nullptr;
    std::optional<Steady::time_point> moving_until;
    Instant latest_time{};
  };

  void on_change() override;
  void on_greeted(const redis::Address& server, const redis::Greeting::Facts& facts) override;

  [[nodiscard]] redis::Client::Route route(Tag tag) const { return client_.route(tags_[tag].slot); }
  [[nodiscard]] Tag tag_for(const KeyId& key) const { return client_.is_cluster() ? tag_of(key) : 0; }
  Parcel& open_parcel(Tag tag, bool urgent, redis::Servers::Id server);
  [[nodiscard]] bool is_open(const Parcel& parcel) {
    return tags_[parcel.tag].open(parcel.urgent) == &parcel;
  }
  void close(const Parcel& parcel);

  void request_turn();
  void take_turn();
  std::optional<Parcels::iterator> next_due(Queue& queue, bool even_if_open);
  void send_what_is_due(Queue& queue, bool even_if_open);
  void send(Parcels::iterator parcel, Steady::time_point now);
  void hear(Parcels::iterator parcel, std::optional<redis::Reply> reply);
  void hear_decisions(Parcel& parcel, redis::Reply reply);
  void hear_error(Parcel& parcel, redis::Reply reply);
  void hear_silence(Parcels::iterator parcel);
  void note(Queue& queue, Tag tag, std::string_view error);

  void send_what_has_gathered();
  void end_what_is_overdue();
  void set_aside(Parcels::iterator parcel);
  void abandon(Parcel& parcel, Mishap mishap);
  void end(Parcel& parcel, Mishap mishap, Fate fate);
  void recycle(Parcels& parcels);

  RedisStore& store_;
  Listener& listener_;
  Steady::duration timeout_;
  std::array<TagState, tag_count> tags_;
  std::deque<Queue> queues_;  ///< By server.
  Parcels set_aside_;         ///< They will not be sent, and end at the next turn.
  Parcels spare_;
  std::size_t size_ = 0;
  absl::flat_hash_set<std::int64_t> delivering_;  ///< By their calls' numbers.
  Workload workload_;
  redis::Arguments arguments_;
  redis::Alarm turn_;
  redis::Alarm gathering_;
  redis::Alarm deadline_;
  redis::Client client_;
};

}  // namespace penstock::store
