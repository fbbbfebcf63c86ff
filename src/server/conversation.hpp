#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace penstock::server {

using Steady = std::chrono::steady_clock;

/// Pipelined requests are answered together, up to about this much.
constexpr std::size_t output_bytes = 16384;

struct Peer {
  std::string address;
  std::uint16_t called_port = 0;
};

/// What a conversation needs before it can go on.
enum class Awaits : std::uint8_t {
  request,           ///< Nothing is under way.
  rest_of_request,   ///< The client has the transfer timeout to send it.
  store,             ///< Nothing is read until the conversation wakes its session.
  store_or_request,  ///< More requests may come meanwhile.
  turn,              ///< An answer is held until alarm().
  room,              ///< It has more to say once the output has been written.
  hang_up,           ///< The output holds a refusal, and whatever else the client sends is dropped.
  nothing,           ///< The connection closes once the output has been written.
};

/// One connection's protocol, without I/O. A Session moves its bytes and keeps its time.
class Conversation {
 public:
  Conversation() = default;
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  virtual ~Conversation() = default;

  /// Where to put more bytes. It stays valid until `received` says how many.
  virtual std::span<char> space() = 0;
  virtual void received(std::size_t size) = 0;
  /// Does what it can, and appends what it has to say. It may be called when nothing has changed.
  virtual Awaits advance(std::string& out) = 0;

  /// When to call advance at the latest.
  [[nodiscard]] virtual std::optional<Steady::time_point> alarm() const { return std::nullopt; }
  /// Whether the store has yet to call back. Until then the conversation must live.
  [[nodiscard]] virtual bool owed() const = 0;

  /// The client has been idle for long, took too long over a request, or hung up before its turn.
  virtual void give_up() = 0;
  /// Answer what has been asked, by `deadline`, and end.
  virtual void drain(Steady::time_point deadline) = 0;

  /// Has advance called now. The conversation may be destroyed before it returns.
  std::function<void()> wake;
  /// Has advance called once the loop has finished what it is doing, so that several answers share a write.
  std::function<void()> wake_soon;
};

}  // namespace penstock::server
