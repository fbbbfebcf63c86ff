#pragma once

#include <penstock/options.hpp>
#include <set>
#include <string>
#include <string_view>

#include "queue/headroom.hpp"
#include "redis/client.hpp"

namespace penstock::queue {

/// The queues' way to Redis. It is apart from the limits', which a large job would hold up, and more patient,
/// as a call that is given up leaves its jobs leased to nobody.
class Link final : private redis::Client::Listener {
 public:
  /// Runs `loop` until the first attempt to connect has ended, and throws Error if Redis rejected it.
  Link(redis::Loop& loop, const redis::Access& access, std::string prefix, Log log);

  /// Runs the queues' script. An error is logged, and passed on as no reply.
  void run(redis::Slot slot, const redis::Arguments& arguments, redis::ReplyHandler handler);
  /// What `work` runs goes out in one write.
  template <class Work>
  void pipelined(const Work& work) {
    client_.pipelined(work);
  }
  /// Logs it, unless it or too many others have been logged lately.
  void complain(const std::string& trouble);

  Headroom& headroom() { return headroom_; }
  [[nodiscard]] redis::Loop& loop() const { return loop_; }
  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  [[nodiscard]] const redis::Access& access() const { return access_; }
  [[nodiscard]] const redis::Script& script() const { return script_; }
  [[nodiscard]] const redis::Client& client() const { return client_; }

 private:
  /// The engine's lanes log Redis's comings and goings.
  void on_change() override {}
  void on_greeted(const redis::Address& server, const redis::Greeting::Facts& facts) override;

  redis::Loop& loop_;
  Log log_;
  std::string prefix_;
  std::set<std::string> troubles_;
  redis::Steady::time_point troubles_since_;
  Headroom headroom_;
  redis::Access access_;
  redis::Script script_;
  redis::Client client_;
};

}  // namespace penstock::queue
