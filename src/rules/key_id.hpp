#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace penstock::rules {

/// Names a counter or a breaker's circuit on every node alike, without giving away its `per` values. It is
/// part of the stored format.
struct KeyId {
  /// `values` are the `per` values, each after its length in two little-endian bytes.
  static KeyId of(std::string_view signature, std::string_view values);

  [[nodiscard]] std::string_view bytes() const { return {hash.data(), hash.size()}; }
  /// The hash in base64url, which takes 16 characters.
  void append_text(std::string& out) const;

  /// The start of the SHA-256 of the signature and the values.
  std::array<char, 12> hash{};
  /// From the values alone, so that a Cluster can keep all of one user's keys together.
  std::uint8_t tag = 0;

  friend bool operator==(const KeyId&, const KeyId&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const KeyId& id) {
    return Hash::combine_contiguous(std::move(state), id.hash.data(), sizeof(std::uint64_t));
  }
};

}  // namespace penstock::rules
