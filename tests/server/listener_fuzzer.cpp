// Feeds a whole connection to the protocol that LISTENER names. The first byte says in what pieces the rest
// arrives.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "rules/load.hpp"
#include "server/protocol.hpp"

namespace {

using namespace penstock::server;

constexpr const char* our_rules = R"(
  limits: {it: {rate: 5/s, per: user, max_wait: 1s}, n: {rate: 9/s, cost: n, when: {ip: [10.0.0.0/8, 'a*b']}},
           slot: {concurrency: 2}, d: {rate: 9/s, per: [ip, path, host]}}
  gate: {trusted_proxies: [127.0.0.1, 10.0.0.0/8], attributes: {user: {header: X-User}}})";
constexpr const char* envoy_rules = R"(
  domain: d
  descriptors:
    - {key: a, value: "x*y*", share_threshold: true, descriptors: [{key: b, rate_limit: {unit: day}}]}
    - {key: b, quota_mode: true, rate_limit: {unit: second, requests_per_unit: 2, name: n, replaces: [{name: m}]}})";

struct Rig {
  explicit Rig(const char* rules) : engine(penstock::rules::parse({.text = rules}), {.max_keys = 100}) {}

  penstock::engine::Engine engine;
  Commons commons{engine, {.max_held = 1, .max_body_memory = 100'000}};
  http::Context context{commons, nullptr};
};

void feed(Rig& rig, std::size_t piece_size, std::span<const std::uint8_t> rest) {
  const auto conversation = converse(Protocol::LISTENER, rig.context, {"127.0.0.1", 7420});
  while (true) {
    std::string out;
    const Awaits awaits = conversation->advance(out);
    if (awaits == Awaits::store || conversation->owed()) std::abort();
    if (awaits == Awaits::nothing || awaits == Awaits::hang_up) return;
    if (awaits == Awaits::room) continue;
    if (awaits == Awaits::turn || rest.empty()) {
      conversation->give_up();
      conversation->advance(out);
      return;
    }
    const std::span<char> space = conversation->space();
    if (space.empty()) std::abort();
    const std::size_t piece = std::min({space.size(), rest.size(), piece_size});
    std::copy_n(rest.begin(), piece, space.begin());
    conversation->received(piece);
    rest = rest.subspan(piece);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static Rig ours{our_rules};
  static Rig envoys{envoy_rules};
  if (size == 0) return 0;
  for (Rig* rig : {&ours, &envoys}) feed(*rig, std::size_t{data[0]} + 1, {data + 1, size - 1});
  return 0;
}
