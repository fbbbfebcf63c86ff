#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

namespace penstock::server {

/// A bound on connections, answers or bytes: a counting semaphore that never waits. Thread-safe.
class Semaphore {
  struct Release {
    std::size_t amount;
    void operator()(Semaphore* semaphore) const { semaphore->taken_ -= amount; }
  };

 public:
  /// Releases its amount when it is destroyed or reset.
  using Permit = std::unique_ptr<Semaphore, Release>;

  /// `on_refusal` is called each time that too little is left.
  explicit Semaphore(std::size_t size, std::function<void()> on_refusal = {})
      : size_(size), on_refusal_(std::move(on_refusal)) {}

  /// Null if that much is not left.
  Permit try_acquire(std::size_t amount = 1) {
    return try_take(amount) ? Permit{this, Release{amount}} : nullptr;
  }

  /// Adds to a permit, which may be null. False, with the permit unchanged, if that much is not left.
  [[nodiscard]] bool try_extend(Permit& permit, std::size_t more) {
    if (!try_take(more)) return false;
    if (!permit) permit = Permit{this, Release{0}};
    permit.get_deleter().amount += more;
    return true;
  }

  static std::size_t amount_of(const Permit& permit) { return permit ? permit.get_deleter().amount : 0; }

 private:
  bool try_take(std::size_t amount) {
    for (std::size_t taken = taken_; taken + amount <= size_;) {
      if (taken_.compare_exchange_weak(taken, taken + amount)) return true;
    }
    if (on_refusal_) on_refusal_();
    return false;
  }

  std::size_t size_;
  std::function<void()> on_refusal_;
  std::atomic<std::size_t> taken_{0};
};

}  // namespace penstock::server
