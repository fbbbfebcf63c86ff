// Whatever a server says, as read by each part of the client that reads replies.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "redis/greeting.hpp"
#include "redis/slots.hpp"

using namespace penstock::redis;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Access access{{.redis = "redis://cache"}};
  static const Script script{"return 1"};
  const std::string bytes(data, data + size);
  if (slot_of(bytes) >= slot_count) std::abort();
  // hiredis makes room for as many elements as an array claims.
  for (std::size_t at = bytes.find('*'); at != std::string::npos; at = bytes.find('*', at + 1)) {
    if (std::strtoll(&bytes[at + 1], nullptr, 10) > 1000) return 0;
  }

  const Address sender{"cache", 1};
  Greeting greeting{access, &script};
  std::string commands;
  std::size_t unanswered = greeting.speak(commands);
  ReplyReader reader;
  reader.feed(bytes);
  while (const std::optional<Reply> reply = reader.next()) {
    for (const SlotRange& range : read_slot_ranges(*reply, sender)) {
      if (range.first > range.last || range.last >= slot_count || range.primary.is_socket_path())
        std::abort();
    }
    const std::optional<Redirect> redirect = read_redirect(*reply, sender);
    if (redirect && (redirect->to.is_socket_path() || redirect->to.host.empty())) std::abort();
    if (unanswered == 0) continue;
    unanswered = greeting.hear(*reply) ? 0 : unanswered - 1;
    if (unanswered == 0) unanswered = greeting.speak(commands);
  }
  return 0;
}
