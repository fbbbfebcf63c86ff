// Seven orders from one buyer against a limit of five a second: `checkout [REDIS_URL]`.
#include <chrono>
#include <iostream>
#include <penstock/penstock.hpp>

int main(int argc, char** argv) try {
  using namespace std::chrono_literals;

  const penstock::Rules rules{{
      .limits = {{.name = "per-user", .rate = {5, 1s}, .per = {"user"}},
                 {.name = "site", .rate = {1000, 1s}}},
      .policies = {{.name = "checkout", .limits = {"per-user", "site"}}},
  }};
  const penstock::Engine engine{rules, {.redis = argc > 1 ? argv[1] : ""}};
  const penstock::Policy checkout = engine.policy("checkout");

  for (int order = 1; order <= 7; ++order) {
    const penstock::Decision decision = checkout.check({{"user", "alice"}});
    std::cout << "order " << order << ": " << to_string(decision.reason);
    if (decision) {
      std::cout << ", " << decision.remaining << " left\n";
    } else {
      std::cout << ", try again in " << decision.retry_after.value_or(0ms).count() << " ms\n";
    }
  }
} catch (const penstock::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
