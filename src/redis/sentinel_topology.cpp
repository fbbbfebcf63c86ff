#include <algorithm>
#include <charconv>
#include <list>
#include <utility>

#include "redis/topology.hpp"

namespace penstock::redis {
namespace {

using Id = Servers::Id;

constexpr std::chrono::milliseconds interval{200};

/// Every Sentinel is asked again and again, not only when a connection fails: a primary that has been
/// replaced can go on taking writes for many seconds. Of their answers, that from the latest failover wins.
class SentinelTopology final : public Topology {
 public:
  SentinelTopology(Loop& loop, const Access& access, Servers& servers, std::function<void()> on_change)
      : url_(access.url),
        servers_(servers),
        on_change_(std::move(on_change)),
        tick_(loop, [this] { tick(); }) {
    for (const Address& address : url_.addresses) {
      Sentinel& sentinel = sentinels_.emplace_back();
      sentinel.connection.emplace(loop, address, access, nullptr, [this, &sentinel] { on_health(sentinel); });
    }
    tick_.set(Steady::now() + interval);
  }

  [[nodiscard]] Id primary_of(Slot /*slot*/) const override { return primary_; }
  [[nodiscard]] std::span<const Id> primaries() const override {
    return {&primary_, primary_ == Servers::nobody ? 0U : 1U};
  }

  /// Sentinels that are away do not matter while the primary that they last named is there.
  [[nodiscard]] Health health() const override {
    if (primary_ != Servers::nobody) return {};
    const auto status = [](const Sentinel& sentinel) { return sentinel.trouble.status; };
    return std::ranges::max_element(sentinels_, {}, status)->trouble;
  }

  [[nodiscard]] bool tried() const override { return std::ranges::all_of(sentinels_, &Sentinel::tried); }

 private:
  struct Sentinel {
    std::optional<Connection> connection;
    std::optional<Address> primary;
    std::uint64_t epoch = 0;
    std::uint64_t next_epoch = 0;  ///< Heard, while the address that goes with it is on its way.
    Health trouble{Status::away, "no Sentinel has answered yet"};
    bool tried = false;
  };

  void tick() {
    tick_.set(Steady::now() + interval);
    servers_.close_unless([this](Id id) { return id == primary_; });
    for (Sentinel& sentinel : sentinels_) ask(sentinel);
  }

  void on_health(Sentinel& sentinel) {
    const Connection& connection = *sentinel.connection;
    if (connection.ready()) {
      ask(sentinel);
    } else if (connection.tried()) {
      dismiss(sentinel, std::max(connection.health().status, Status::away), connection.health().cause);
    }
  }

  /// SENTINEL MASTER has an address too, but during a failover it is still the old one.
  void ask(Sentinel& sentinel) {
    Connection& connection = *sentinel.connection;
    if (!connection.ready() || !connection.idle()) return;
    const auto hear_epoch = [&sentinel](std::optional<Reply> reply) {
      const std::string_view text = reply ? reply->field("config-epoch") : "";
      sentinel.next_epoch = 0;
      std::from_chars(text.begin(), text.end(), sentinel.next_epoch);
    };
    const auto hear_address = [this, &sentinel](std::optional<Reply> reply) {
      if (reply) hear(sentinel, *reply);
    };
    add_command(connection.expect(hear_epoch), {"SENTINEL", "MASTER", url_.master_name});
    add_command(connection.expect(hear_address), {"SENTINEL", "GET-MASTER-ADDR-BY-NAME", url_.master_name});
    connection.flush();
  }

  void hear(Sentinel& sentinel, Reply reply) {
    const std::uint16_t port = reply.size() == 2 ? small_number(reply[1].text()).value_or(0) : 0;
    if (port == 0) {
      dismiss(sentinel, Status::rejected,
              reply.is_error() ? reply.text() : "it knows no master of that name");
      return;
    }
    sentinel.primary = Address{std::string{reply[0].text()}, port};
    sentinel.epoch = sentinel.next_epoch;
    sentinel.tried = true;
    choose();
  }

  void dismiss(Sentinel& sentinel, Status status, std::string_view cause) {
    sentinel.primary.reset();
    sentinel.trouble = {status, std::string{cause}, sentinel.connection->address().text() + " (a Sentinel)"};
    sentinel.tried = true;
    if (primary_ == Servers::nobody) on_change_();
  }

  void choose() {
    const auto names_ours = [this](const Sentinel& sentinel) {
      return primary_ != Servers::nobody && sentinel.primary == servers_[primary_].address();
    };
    const auto rank = [&](const Sentinel& sentinel) {
      return std::tuple{sentinel.primary.has_value(), sentinel.epoch, names_ours(sentinel)};
    };
    const Sentinel& best = *std::ranges::max_element(sentinels_, {}, rank);
    // Older news counts only once ours has failed, as it would after the Sentinels were set up afresh.
    if (best.epoch < epoch_ && primary_ != Servers::nobody && is_usable(servers_[primary_].health().status))
      return;
    epoch_ = best.epoch;
    if (names_ours(best)) return;
    primary_ = servers_.connect(*best.primary);
    on_change_();
  }

  const Url& url_;
  Servers& servers_;
  std::function<void()> on_change_;
  std::list<Sentinel> sentinels_;
  Id primary_ = Servers::nobody;
  std::uint64_t epoch_ = 0;
  Alarm tick_;
};

}  // namespace

std::unique_ptr<Topology> follow_sentinels(Loop& loop, const Access& access, Servers& servers,
                                           std::function<void()> on_change) {
  return std::make_unique<SentinelTopology>(loop, access, servers, std::move(on_change));
}

}  // namespace penstock::redis
