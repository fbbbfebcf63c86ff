// What a Redis client needs of an event loop, so that nothing else has to compile Asio. Only the thread
// running the loop may use these. They may be destroyed at any time, and call nothing afterwards.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "redis/address.hpp"

namespace boost::asio {
class io_context;
}

namespace penstock::redis {

using Loop = boost::asio::io_context;
using Steady = std::chrono::steady_clock;

void run_until(Loop& loop, const std::function<bool()>& done);

/// Any thread may call this one.
void post(Loop& loop, std::function<void()> work);

/// Rings once for each time it is set, and only after the loop has handled the events that are ready then.
class Alarm {
 public:
  Alarm(Loop& loop, std::function<void()> ring);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm();

  /// Replaces any earlier setting. It costs a system call.
  void set(Steady::time_point time);
  /// The same for now, without the system call.
  void set_now();
  [[nodiscard]] bool is_set() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// One attempt at a stream of bytes to a server.
class Socket {
 public:
  class Listener {
   public:
    /// The name has been looked up. That cannot be called off, and has a timeout of its own.
    virtual void on_dialling() = 0;
    virtual void on_connected() = 0;
    virtual void on_bytes(std::string_view bytes) = 0;
    virtual void on_closed(const std::string& cause) = 0;

   protected:
    ~Listener() = default;
  };

  /// Of a name's addresses, `attempt` chooses the one to try first. Calls no listener before returning.
  Socket(Loop& loop, const Address& address, std::size_t attempt, Listener& listener);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  /// Once connected. Leaves `bytes` empty, and calls no listener: the pending read reports a failure.
  void write(std::string& bytes);
  [[nodiscard]] bool has_unread_bytes() const;
  /// Has its end discard what the server has not yet received, which the system would otherwise go on
  /// sending.
  void discard_unsent_on_close();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace penstock::redis
