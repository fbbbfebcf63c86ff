// The first byte says in what pieces the rest arrives.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "rules/load.hpp"
#include "server/http/exchange.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace penstock::server;
  using Event = http::RequestReader::Event;
  static penstock::engine::Engine engine{
      penstock::rules::parse(
          {.text = "limits: {it: {rate: 5/s, per: user, max_wait: 1s}, n: {rate: 9/s, cost: n, "
                   "when: {ip: [10.0.0.0/8, 'a*b']}}}"}),
      {.max_keys = 100}};
  if (size == 0) return 0;

  const http::Guard guard{{}, Reach::loopback};
  Quota held{1};
  Quota body_memory{100'000};
  penstock::engine::Desk desk{engine, nullptr};
  http::Context context{engine, desk, nullptr, guard, held};
  http::Exchange exchange{context, nullptr};
  http::RequestReader reader{body_memory};

  std::span<const std::uint8_t> rest{data + 1, size - 1};
  for (Event event = reader.next(); event != Event::fault; event = reader.next()) {
    if (event == Event::request) {
      std::string response;
      if (!exchange.begin(reader.request())) std::abort();
      exchange.finish(response, {});
      if (!response.starts_with("HTTP/1.1 ") || !response.ends_with('\n')) std::abort();
    }
    if (event != Event::need_more) continue;
    if (rest.empty()) break;
    const std::span<char> space = reader.space();
    if (space.empty()) std::abort();
    const std::size_t piece = std::min({space.size(), rest.size(), std::size_t{data[0]} + 1});
    std::copy_n(rest.begin(), piece, space.begin());
    reader.received(piece);
    rest = rest.subspan(piece);
  }
  return 0;
}
