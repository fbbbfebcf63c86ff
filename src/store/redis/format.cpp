#include "store/redis/format.hpp"

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>

#include "store/tags.hpp"

namespace penstock::store {
namespace {

using algorithms::BucketState;
using algorithms::Holders;
using algorithms::Ledger;
using algorithms::Micros;

constexpr std::size_t slot_counts_bytes = 12;
constexpr std::size_t short_bucket_bytes = 12;
constexpr std::size_t long_bucket_bytes = 25;
constexpr std::size_t extended_bucket_bytes = 37;
constexpr std::int64_t mark_unit = std::int64_t{1} << 45U;
constexpr std::size_t entry_bytes = 19;
constexpr std::size_t ban_bytes = 13;
constexpr std::size_t own_mark_bytes = 15;
constexpr std::size_t shared_marks_bytes = 45;
constexpr std::int64_t total_mask = (std::int64_t{1} << 48U) - 1;

template <std::size_t Size>
std::int64_t take(std::string_view& bytes) {
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  bytes.remove_prefix(Size);
  return static_cast<std::int64_t>(
      boost::endian::endian_load<std::uint64_t, Size, boost::endian::order::little>(data));
}

BucketState read_bucket(const algorithms::Bucket& bucket, std::string_view bytes) {
  const std::size_t size = bytes.size();
  if (size != short_bucket_bytes && size != long_bucket_bytes && size != extended_bucket_bytes) return {};
  BucketState state{.stamp = take_instant(bytes), .pace = bucket, .holds = bucket.holds};
  if (size == short_bucket_bytes) {
    state.used = take<5>(bytes);
  } else {
    state.used = take<6>(bytes);
    state.credit = take<6>(bytes);
    state.pace.step = take<6>(bytes);
  }
  if (size == extended_bucket_bytes) {
    state.holds = take<6>(bytes);
    state.hidden = take<6>(bytes);
  } else if (state.pace.step >= mark_unit) {
    state.pace.step %= mark_unit;
    state.holds = std::max(state.used, bucket.holds);
  }
  // A gain that no bucket has makes the meter convert the state, as the script did.
  if (state.used > bucket.holds || state.hidden > 0) state.pace.gain = 0;
  return state.credit < state.pace.step ? state : BucketState{};
}

/// The script tells how many hold slots (4 bytes), how many probes have ended (4) and failed (4), and which
/// of the tickets that it was asked about are among the holders.
Holders read_holders(std::string_view bytes) {
  if (bytes.size() < slot_counts_bytes) return {};
  const std::int64_t count = take<4>(bytes);
  const algorithms::Counts ended{take<4>(bytes), take<4>(bytes)};
  Holders holders{count - std::ssize(bytes) / std::int64_t{sizeof(TicketId)}, ended};
  while (bytes.size() >= sizeof(TicketId)) holders.add(take<sizeof(TicketId)>(bytes), Instant::max());
  return holders;
}

algorithms::BanState read_ban(std::string_view bytes) {
  if (bytes.size() < ban_bytes) return {};
  algorithms::BanState record{take_instant(bytes), Micros{take<6>(bytes)}};
  while (bytes.size() >= instant_bytes) record.strikes.push_back(take_instant(bytes));
  return record;
}

algorithms::Marks read_marks(std::string_view bytes) {
  const auto take_mark = [&] { return std::bit_cast<double>(take<sizeof(double)>(bytes)); };
  if (bytes.size() == own_mark_bytes) return {take_mark(), take_instant(bytes)};
  if (bytes.size() != shared_marks_bytes) return {};
  return {take_mark(), take_instant(bytes), take_mark(),
          take_mark(), take_instant(bytes), take_instant(bytes)};
}

}  // namespace

void append_key(std::string& out, const KeyShape& shape, const KeyId& key, std::string_view kind) {
  out.append(shape.prefix);
  if (shape.tagged) {
    out.append(":1{").append(text_of(tag_of(key))).append("}");
  } else {
    out.append(":1:");
  }
  key.append_text(out.append(kind));
}

std::int64_t marked_step(const algorithms::Pace& pace) {
  return pace.step + (mark_unit * (pace.gain == 1 ? 1 : 2));
}

Instant take_instant(std::string_view& bytes) { return Instant{Micros{take<instant_bytes>(bytes)}}; }

void Snapshot::read(const rules::Limit& limit, std::string_view value) {
  exact_until_ = Instant::max();
  if (const algorithms::Bucket* bucket = limit.bucket()) {
    state_ = read_bucket(*bucket, value);
    return;
  }

  if (limit.slots() != nullptr) {
    state_ = read_holders(value);
    return;
  }

  if (limit.is_guard()) {
    if (std::holds_alternative<algorithms::Ban>(limit.settings)) {
      state_ = read_ban(value);
    } else {
      state_ = read_marks(value);
    }
    return;
  }

  // The units in a gap join the entry after it.
  auto& ledger = state_.emplace<Ledger>();
  std::int64_t total = 0;
  while (value.size() >= entry_bytes) {
    const Instant expires = take_instant(value);
    const std::int64_t before = take<6>(value);
    const std::int64_t after = take<6>(value);
    if (ledger.entries().empty()) total = before;
    if (before != total) exact_until_ = std::min(exact_until_, ledger.entries().back().expires);
    ledger.append(expires, (after - total) & total_mask);
    total = after;
  }
}

}  // namespace penstock::store
