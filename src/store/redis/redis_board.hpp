#pragma once

#include <deque>
#include <optional>

#include "redis/connection.hpp"
#include "store/board.hpp"
#include "store/redis/redis_store.hpp"

namespace penstock::store {

/// The board in Redis. Its keys all begin PREFIX:1:{board}:, which keeps them in one slot of a Cluster.
class RedisBoard final : public Board, private redis::Connection::Listener {
 public:
  RedisBoard(const RedisStore::Settings& settings, boost::asio::io_context& loop);

  void exchange(const Posting& posting, Callback done) override;

 private:
  void on_reply(redis::Reply reply) override;
  void on_status(redis::Status status, std::string_view cause) override;
  void on_turn() override {}

  const RedisStore::Settings& settings_;
  std::deque<Callback> waiting_;
  bool ready_ = false;
  bool script_loaded_ = false;
  std::optional<redis::Connection> connection_;
};

}  // namespace penstock::store
