#include "store/fingerprint.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

namespace penstock::store {
namespace {

using HashSecret = std::array<std::random_device::result_type, XXH3_SECRET_DEFAULT_SIZE / 4>;

[[gnu::noinline]] HashSecret draw_secret() {
  HashSecret words{};
  std::random_device random;
  std::ranges::generate(words, std::ref(random));
  return words;
}

}  // namespace

Fingerprint Fingerprint::of(std::uint64_t signature_id, std::string_view values) {
  // A whole secret rather than a seed: XXH3 has collisions that hold for every seed.
  static const HashSecret secret = draw_secret();
  const XXH128_hash_t hash = XXH3_128bits_withSecret(values.data(), values.size(), &secret, sizeof secret);
  // Multiplying by an odd number is one to one, so two limits never share a key for the same values.
  return {hash.low64 ^ (signature_id * 0x9e3779b97f4a7c15),
          (hash.high64 & ~(groups - 1)) | (signature_id % groups)};
}

}  // namespace penstock::store
