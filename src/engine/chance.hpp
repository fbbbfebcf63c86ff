#pragma once

#include <cstdint>
#include <random>

namespace penstock::engine {

/// 64 random bits, from a SplitMix64 generator for each thread. It repeats no number in 2^64 calls.
inline std::uint64_t chance() {
  thread_local std::uint64_t state = 0;
  if (state == 0) [[unlikely]] {
    std::random_device device;
    state = std::uniform_int_distribution<std::uint64_t>{1}(device);
  }
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

}  // namespace penstock::engine
