#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "redis/access.hpp"
#include "redis/protocol.hpp"
#include "redis/script.hpp"
#include "redis/servers.hpp"
#include "redis/slots.hpp"
#include "redis/status.hpp"
#include "redis/topology.hpp"

namespace penstock::redis {

/// Runs scripts on whichever server is the primary for their keys: a lone Redis, one that Sentinels name, or
/// one of a Cluster's. It sends a script again only when Redis has said that it did not run.
/// Only the thread running its loop may use it. Once destroyed, it calls nothing.
class Client {
 public:
  class Listener {
   public:
    /// A route, or health(), may have changed.
    virtual void on_change() = 0;
    /// A primary has said what it keeps. It can be called from the constructor.
    virtual void on_greeted(const Address& server, const Greeting::Facts& facts) = 0;

   protected:
    ~Listener() = default;
  };

  struct Route {
    Servers::Id server = Servers::nobody;  ///< Slots with the same one share a connection.
    Status status = Status::away;
  };

  /// Runs `loop` until the first attempt to reach every primary has ended, and throws Error if it was
  /// rejected. `main_script` is loaded on each new connection. The arguments must outlive the client.
  Client(Loop& loop, const Access& access, const Script& main_script, Listener& listener);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// Whether a script's keys must share a slot. False until Redis first answers, and no route is ready
  /// before.
  [[nodiscard]] bool is_cluster() const { return is_cluster_; }
  [[nodiscard]] Route route(Slot slot) const;
  /// Null if the slot's primary is not known. Valid until the loop next runs.
  [[nodiscard]] const Address* address_of(Slot slot) const;
  /// Where the slot's primary is, for messages.
  [[nodiscard]] std::string place_of(Slot slot) const;
  /// That of the primary which is worst off.
  [[nodiscard]] Health health() const;

  /// Calls `handler` once, later. `script` must live until then. Redirects and NOSCRIPT are dealt with, so
  /// calls can overtake each other. TRYAGAIN is passed on, as it lasts for as long as a slot is moving.
  ///
  /// With `on_silence`, a server that falls silent has that called, and `handler` goes on waiting: for the
  /// reply, if the server runs the call after all and is still the primary.
  void run(const Script& script, Slot slot, const Arguments& arguments, ReplyHandler handler,
           std::function<void()> on_silence = {});

  /// What `work` runs goes out in one write for each server.
  template <class Work>
  void pipelined(Work work) {
    ++pipelining_;
    work();
    if (--pipelining_ == 0) servers_.flush();
  }

 private:
  struct Call {
    const Script* script = nullptr;
    Slot slot = 0;
    Arguments arguments;
    ReplyHandler handler;
    std::function<void()> on_silence;
    Servers::Id server = Servers::nobody;
    int redirects = 0;
    bool asking = false;
    bool in_full = false;
    bool late = false;
  };
  /// Calls move from list to list without allocating.
  using Calls = std::list<Call>;

  [[nodiscard]] bool tried() const;
  void on_server_change(Servers::Id server);
  void on_change();
  void send(Calls::iterator call);
  void hear(Calls::iterator call, std::optional<Reply> reply);
  void finish(Calls::iterator call, std::optional<Reply> reply);

  const Access& access_;
  Listener& listener_;
  bool started_ = false;
  /// The topology's, which every request asks for.
  bool is_cluster_ = false;
  Servers servers_;
  std::unique_ptr<Topology> topology_;

  Calls calls_;
  Calls spare_;
  int pipelining_ = 0;
  std::vector<Calls::iterator> unroutable_;
  Alarm fail_unroutable_;
};

}  // namespace penstock::redis
