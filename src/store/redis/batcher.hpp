#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>

#include "redis/connection.hpp"
#include "store/redis/batch.hpp"
#include "store/redis/redis_board.hpp"
#include "store/redis/redis_store.hpp"

namespace penstock::store {

/// A lane to Redis. Whatever arrives while a call is in flight goes into the next, so an idle lane sends at
/// once and a busy one sends less for each decision the busier it gets.
class Batcher final : public Lane, private redis::Connection::Listener {
 public:
  /// Past this many waiting plans, more are answered `unavailable`.
  static constexpr std::size_t max_waiting = 65536;

  Batcher(RedisStore& store, boost::asio::io_context& loop);

  std::optional<Decision> submit(const Plan& plan, DecisionCallback& done) override;
  [[nodiscard]] bool idle() const override { return waiting_ == 0; }
  [[nodiscard]] bool ready() const override { return status_ == redis::Status::ready && !failing_; }
  Board& board() override { return board_ ? *board_ : board_.emplace(store_.settings(), loop_); }

 private:
  /// Batches move from list to list without allocating.
  using Batches = std::list<Batch>;

  void on_reply(redis::Reply reply) override;
  void on_status(redis::Status status, std::string_view cause) override;
  void on_turn() override { send_what_is_due(true); }

  void send_what_is_due(bool even_if_not_full);
  void send_first_of(Batches& batches, Batch::Script script);
  /// Takes the first batch out, has `answer` answer it, and keeps it for reuse.
  template <class Answer>
  void finish_first_of(Batches& batches, Answer answer);
  void fail_all(Batches& batches);

  RedisStore& store_;
  boost::asio::io_context& loop_;
  std::optional<RedisBoard> board_;
  Batches unsent_;
  Batches in_flight_;
  Batches spare_;
  std::size_t waiting_ = 0;
  redis::Status status_ = redis::Status::connecting;
  bool failing_ = false;  ///< The last call got an error.
  std::optional<redis::Connection> connection_;
  std::string first_trouble_;
};

}  // namespace penstock::store
