// An order service whose stock service goes down for two seconds: `orders [REDIS_URL]`.
#include <chrono>
#include <iostream>
#include <penstock/penstock.hpp>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

using namespace std::chrono_literals;

constexpr auto rules = R"(
breakers:
  stock: {failure_rate: 30%, window: 2s, open_for: 500ms}
policies:
  stock-call: {breaker: stock, retry: {attempts: 2, backoff: 2ms}}
)";

struct StockService {
  std::string units_left() {
    ++calls;
    if (down) throw std::runtime_error("the stock service is down");
    return "12";
  }

  bool down = false;
  int calls = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  const penstock::Engine engine{
      penstock::Rules::parse(rules),
      {.redis = argc > 1 ? argv[1] : "",
       .log = [](auto /*level*/, std::string_view line) { std::cerr << line << '\n'; }}};
  const penstock::Policy stock_call = engine.policy("stock-call");

  for (const bool down : {false, true, true, false, false}) {
    StockService stock{down};
    int unchecked = 0;
    for (int order = 0; order < 100; ++order) {
      // The fallback takes the order on trust, rather than lose the sale.
      const std::string left = stock_call.call(
          {}, [&] { return stock.units_left(); }, [](const penstock::Setback& /*why*/) { return "unknown"; });
      if (left == "unknown") ++unchecked;
      std::this_thread::sleep_for(10ms);
    }
    std::cout << "stock is " << (down ? "down" : "up") << ": 100 orders made " << stock.calls
              << " calls, and " << unchecked << " fell back\n";
  }
} catch (const penstock::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
