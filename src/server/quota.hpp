#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace penstock::server {

/// A bound that all of the server's threads share.
class Quota {
  struct GiveBack {
    std::size_t amount;
    void operator()(Quota* quota) const { quota->taken_ -= amount; }
  };

 public:
  /// Gives back what it took when it is destroyed or reset.
  using Share = std::unique_ptr<Quota, GiveBack>;

  explicit Quota(std::size_t size) : size_(size) {}

  /// Null if that much is not left.
  Share take(std::size_t amount = 1) {
    std::size_t taken = taken_;
    do {
      if (taken + amount > size_) return nullptr;
    } while (!taken_.compare_exchange_weak(taken, taken + amount));
    return Share{this, GiveBack{amount}};
  }

 private:
  std::size_t size_;
  std::atomic<std::size_t> taken_{0};
};

}  // namespace penstock::server
