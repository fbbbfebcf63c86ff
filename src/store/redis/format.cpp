#include "store/redis/format.hpp"

// The EVP functions that replace SHA256_* allocate for each hash, and take three times as long on a key.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>

namespace penstock::store {
namespace {

using algorithms::BucketState;
using algorithms::Ledger;
using algorithms::Micros;

constexpr int hash_bytes = 12;
constexpr std::size_t short_bucket_bytes = 12;
constexpr std::size_t long_bucket_bytes = 25;
constexpr std::size_t entry_bytes = 19;
constexpr std::int64_t total_mask = (std::int64_t{1} << 48U) - 1;

template <std::size_t Size>
std::int64_t take(std::string_view& bytes) {
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  bytes.remove_prefix(Size);
  return static_cast<std::int64_t>(
      boost::endian::endian_load<std::uint64_t, Size, boost::endian::order::little>(data));
}

Instant take_instant(std::string_view& bytes) { return Instant{Micros{take<7>(bytes)}}; }

BucketState read_bucket(std::string_view bytes) {
  BucketState state;
  if (bytes.size() == short_bucket_bytes) {
    state.stamp = take_instant(bytes);
    state.used = take<5>(bytes);
  } else if (bytes.size() == long_bucket_bytes) {
    state.stamp = take_instant(bytes);
    state.used = take<6>(bytes);
    state.credit = take<6>(bytes);
    state.step = take<6>(bytes);
  }
  return state.credit < state.step ? state : BucketState{};
}

}  // namespace

void append_key(std::string& out, std::string_view prefix, const rules::Limit& limit,
                std::string_view values) {
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, limit.signature.data(), limit.signature.size());
  SHA256_Update(&context, values.data(), values.size());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &context);

  std::array<char, (hash_bytes / 3 * 4) + 1> hash{};
  const int size = EVP_EncodeBlock(reinterpret_cast<unsigned char*>(hash.data()), digest.data(), hash_bytes);
  std::ranges::replace(hash, '+', '-');
  std::ranges::replace(hash, '/', '_');
  out.append(prefix).append(":1:").append(hash.data(), size);
}

void Snapshot::read(const rules::Limit& limit, std::string_view value) {
  exact_until_ = Instant::max();
  if (std::holds_alternative<algorithms::Bucket>(limit.settings)) {
    state_ = read_bucket(value);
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
