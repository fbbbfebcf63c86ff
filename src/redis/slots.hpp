// How a Cluster says where keys are, without I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "redis/address.hpp"
#include "redis/protocol.hpp"

namespace penstock::redis {

using Slot = std::uint16_t;
constexpr std::size_t slot_count = 16384;

/// That of the key's hash tag, if it has one.
Slot slot_of(std::string_view key);

struct SlotRange {
  Slot first = 0;
  Slot last = 0;
  Address primary;
  std::vector<Address> replicas;

  friend bool operator==(const SlotRange&, const SlotRange&) = default;
};

/// Reads the reply that `sender` gave to CLUSTER SLOTS, leaving out what makes no sense.
std::vector<SlotRange> read_slot_ranges(Reply reply, const Address& sender);

struct Redirect {
  bool lasting = false;  ///< MOVED. Otherwise ASK, which holds for one command.
  Address to;
};

/// Empty unless the reply is one.
std::optional<Redirect> read_redirect(Reply reply, const Address& sender);

}  // namespace penstock::redis
