#include "engine/chance.hpp"

#include <random>

namespace penstock::engine {

void Chance::reseed() {
  std::random_device device;
  state = std::uniform_int_distribution<std::uint64_t>{1}(device);
}

}  // namespace penstock::engine
