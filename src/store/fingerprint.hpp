#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace penstock::store {

/// Names one counter within this process: a hash of a limit's signature and its `per` values. It is keyed
/// with a secret, so callers cannot craft values that collide or crowd a table.
struct Fingerprint {
  static constexpr unsigned group_bits = 11;
  static constexpr std::uint64_t groups = 1U << group_bits;

  /// `values` is the value itself for a limit that has one, and else the values packed.
  static Fingerprint of(std::uint64_t signature_id, std::string_view values);

  /// The same for all keys of one limit, and seldom for those of two. All slots are in one group.
  [[nodiscard]] std::uint64_t group() const { return high % groups; }

  std::uint64_t low = 0;
  std::uint64_t high = 0;

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

struct FingerprintHash {
  std::size_t operator()(const Fingerprint& key) const { return key.low; }
};

}  // namespace penstock::store
