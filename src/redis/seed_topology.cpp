#include <algorithm>
#include <utility>
#include <vector>

#include "redis/topology.hpp"

namespace penstock::redis {
namespace {

using namespace std::chrono_literals;
using Id = Servers::Id;

constexpr std::chrono::milliseconds interval_in_doubt = 200ms;
/// Redirects and failures show when the map is wrong. This only keeps the list of replicas fresh.
constexpr std::chrono::milliseconds interval_at_rest = 10s;

/// The seed is the primary, until a connection to it says that it is part of a Cluster. From then on the
/// Cluster's nodes are asked in turn for its map.
class SeedTopology final : public Topology {
 public:
  SeedTopology(Loop& loop, const Access& access, Servers& servers, std::function<void()> on_change)
      : servers_(servers),
        on_change_(std::move(on_change)),
        seed_(servers.connect(access.url.addresses.front())),
        primaries_{seed_},
        tick_(loop, [this] { tick(); }) {}

  [[nodiscard]] Id primary_of(Slot slot) const override { return is_cluster() ? owners_[slot] : seed_; }
  [[nodiscard]] std::span<const Id> primaries() const override { return primaries_; }
  [[nodiscard]] Health health() const override { return health_; }
  [[nodiscard]] bool tried() const override { return !is_cluster() || asked_once_; }
  [[nodiscard]] bool is_cluster() const override { return !owners_.empty(); }

  void notice(Id server) override {
    const Connection& seed = servers_[seed_];
    if (server != seed_ || !seed.ready() || seed.facts().in_cluster == is_cluster()) return;
    owners_.assign(seed.facts().in_cluster ? slot_count : 0, Servers::nobody);
    replicas_.clear();
    installed_.clear();
    take_stock();
    doubt();
    tick_.set_now();
  }

  void moved(Slot slot, Id primary) override {
    if (std::exchange(owners_[slot], primary) != primary) take_stock();
    installed_.clear();
    doubt();
  }

  void doubt() override { in_doubt_ = true; }

 private:
  void tick() {
    servers_.close_unless([this](Id id) {
      return id == seed_ || std::ranges::binary_search(primaries_, id) ||
             (!any_primary_ready() && is_cluster());
    });
    if (!is_cluster()) return;
    tick_.set(Steady::now() + interval_in_doubt);

    const auto ready = [this](Id id) { return servers_[id].ready(); };
    const bool well = health_.status == Status::ready && std::ranges::all_of(primaries_, ready);
    if (asking_ || (well && !in_doubt_ && Steady::now() < asked_at_ + interval_at_rest)) return;

    if (!any_primary_ready()) {
      for (const Address& replica : replicas_) servers_.connect(replica);
    }
    std::vector<Id> candidates = servers_.all();
    std::erase_if(candidates, std::not_fn(ready));
    if (candidates.empty()) {
      asked_once_ = true;
    } else {
      // In turn, as one that is cut off from the rest would go on giving the old map.
      ask(servers_[candidates[turn_++ % candidates.size()]]);
    }
  }

  [[nodiscard]] bool any_primary_ready() const {
    return std::ranges::any_of(primaries_, [this](Id id) { return servers_[id].ready(); });
  }

  void ask(Connection& server) {
    asking_ = true;
    in_doubt_ = false;
    asked_at_ = Steady::now();
    const auto hear = [this, &server](std::optional<Reply> reply) {
      asking_ = false;
      asked_once_ = true;
      if (!is_cluster()) return;
      if (reply && !reply->is_error()) {
        install(read_slot_ranges(*reply, server.address()));
      } else {
        doubt();
        if (reply && primaries_.empty()) {
          health_ = {reply->is_error("NOPERM") ? Status::rejected : Status::away, std::string{reply->text()},
                     server.address().text()};
        }
      }
      on_change_();
    };
    add_command(server.expect(hear), {"CLUSTER", "SLOTS"});
    server.flush();
  }

  /// Slots that it leaves out keep their primaries, so a node that has lost its memory does no harm.
  void install(const std::vector<SlotRange>& ranges) {
    if (ranges == installed_) return;
    installed_ = ranges;
    if (!ranges.empty()) replicas_.clear();
    for (const SlotRange& range : ranges) {
      std::fill(&owners_[range.first], &owners_[range.last] + 1, servers_.connect(range.primary));
      for (const Address& replica : range.replicas) {
        if (std::ranges::count(replicas_, replica) == 0) replicas_.push_back(replica);
      }
    }
    take_stock();
  }

  /// Works out what follows from the owners.
  void take_stock() {
    health_ = {};
    primaries_.assign(is_cluster() ? 0 : 1, seed_);
    std::optional<Id> previous;
    for (const Id owner : owners_) {
      if (std::exchange(previous, owner) == owner) continue;
      if (owner == Servers::nobody) {
        health_ = {Status::away, "some of the Cluster's slots have no known primary",
                   servers_[seed_].address().text()};
      } else if (const auto place = std::ranges::lower_bound(primaries_, owner);
                 place == primaries_.end() || *place != owner) {
        primaries_.insert(place, owner);
      }
    }
  }

  Servers& servers_;
  std::function<void()> on_change_;
  Id seed_;

  std::vector<Id> owners_;     ///< By slot. Empty unless it is a Cluster.
  std::vector<Id> primaries_;  ///< Sorted.
  std::vector<Address> replicas_;
  std::vector<SlotRange> installed_;  ///< Empty once the owners differ from it.
  Health health_;

  bool in_doubt_ = false;
  bool asking_ = false;
  bool asked_once_ = false;
  Steady::time_point asked_at_;
  std::size_t turn_ = 0;
  Alarm tick_;
};

}  // namespace

std::unique_ptr<Topology> discover_from_seed(Loop& loop, const Access& access, Servers& servers,
                                             std::function<void()> on_change) {
  return std::make_unique<SeedTopology>(loop, access, servers, std::move(on_change));
}

}  // namespace penstock::redis
