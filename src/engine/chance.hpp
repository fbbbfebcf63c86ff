#pragma once

#include <cstdint>

namespace penstock::engine {

/// 64 random bits at a time, from a SplitMix64 generator for each thread. It repeats none in 2^64 draws.
class Chance {
 public:
  static std::uint64_t draw() {
    if (state == 0) reseed();
    std::uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
  }
  /// A forked process would otherwise draw what its parent and siblings do.
  static void reseed();

 private:
  static inline thread_local std::uint64_t state = 0;
};

}  // namespace penstock::engine
