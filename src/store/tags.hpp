// The hash tags that spread keys over a Cluster. They are part of the stored format.
//
// More tags would allow more primaries, but make smaller batches, as a script's keys must share one. The nth
// tag falls in the middle of the nth 64th of the slots, so primaries with equal ranges get equal shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "store/plan.hpp"

namespace penstock::store {

using Tag = std::uint8_t;
constexpr std::size_t tag_count = 64;

constexpr Tag tag_of(const KeyId& key) { return key.tag % tag_count; }

constexpr std::string_view text_of(Tag tag) {
  constexpr std::string_view pairs =
      "mmI49iLY8DJ9BlZ5HbkvJBiVYCzWIOxwnCMWlcOwQN6R9JK7KL91Ilm5HAkUJaiu"
      "Oik0MI8yLdopNDx1jfIrhFKRikXSygZsLGoSNgms7BBr5bi3iHXpyDO1jEIQheKq";
  static_assert(pairs.size() == 2 * tag_count);
  return pairs.substr(std::size_t{2} * tag, 2);
}

}  // namespace penstock::store
