#include "store/redis/packing.hpp"

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>

#include "store/redis/format.hpp"

namespace penstock::store {
namespace {

using algorithms::Bucket;
using algorithms::Wide;
using algorithms::Window;

enum Kind : std::uint8_t { bucket_kind = 0, window_kind = 1, log_kind = 2 };

template <std::size_t Size>
void pack_tagged(std::string& out, std::uint8_t tag, std::uint64_t value) {
  std::array<unsigned char, Size + 1> bytes{tag};
  boost::endian::endian_store<std::uint64_t, Size, boost::endian::order::big>(&bytes[1], value);
  out.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void pack_bucket(std::string& out, const Bucket& bucket) {
  const Wide refill_within_wait = Wide{bucket.max_wait.count()} * bucket.gain;
  const auto units =
      static_cast<std::int64_t>(std::min<Wide>(refill_within_wait / bucket.step, bucket.ceiling));
  const auto carry = bucket.step - static_cast<std::int64_t>(refill_within_wait % bucket.step);

  const bool leaky = bucket.kind == algorithms::BucketKind::leaky;
  const auto capacity = [&](std::int64_t waiting) {
    return leaky ? bucket.burst : std::min(bucket.burst + waiting, bucket.ceiling);
  };
  const auto backlog = [&](std::int64_t waiting) { return leaky ? waiting : bucket.ceiling; };
  pack_array(out, std::to_array<std::int64_t>({bucket_kind, bucket.burst, capacity(units), backlog(units),
                                               bucket.ceiling, bucket.gain, bucket.step, carry,
                                               capacity(units + 1), backlog(units + 1), leaky ? 1 : 0,
                                               bucket.holds, marked_step(bucket)}));
}

}  // namespace

void pack_number(std::string& out, std::int64_t number) {
  if (number < 0x80) {
    out += static_cast<char>(number);
  } else {
    pack_tagged<8>(out, 0xcf, number);
  }
}

void pack_text(std::string& out, std::string_view text) {
  pack_tagged<4>(out, 0xdb, text.size());
  out += text;
}

void begin_array(std::string& out, std::size_t size) { pack_tagged<4>(out, 0xdd, size); }

void pack_array(std::string& out, std::span<const std::int64_t> numbers) {
  begin_array(out, numbers.size());
  for (const std::int64_t number : numbers) pack_number(out, number);
}

bool is_log(const rules::Limit& limit) { return limit.rule.algorithm == Algorithm::sliding_log; }

void pack_limit(std::string& out, const rules::Limit& limit) {
  if (const auto* bucket = limit.bucket()) {
    pack_bucket(out, *bucket);
    return;
  }
  const auto& window = std::get<Window>(limit.settings);
  pack_array(out, std::to_array<std::int64_t>({is_log(limit) ? log_kind : window_kind, window.count,
                                               window.slice.count(), window.shift.count(), window.lag.count(),
                                               window.joins_newest ? 1 : 0}));
}

bool count_alike(const rules::Limit& one, const rules::Limit& other) {
  if (&one == &other) return true;
  if (one.rule.algorithm != other.rule.algorithm) return false;
  return one.bucket() != nullptr ? *one.bucket() == *other.bucket()
                                 : std::get<Window>(one.settings) == std::get<Window>(other.settings);
}

}  // namespace penstock::store
