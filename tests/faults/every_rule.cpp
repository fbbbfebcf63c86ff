#include "every_rule.hpp"

#include <gtest/gtest.h>

#include "load.hpp"
#include "support/process.hpp"

namespace penstock::tests {

void use_every_kind_of_rule(const std::string& url) {
  const Rules rules = Rules::parse(R"(
limits:
  log: {rate: 9/h, algorithm: sliding-log}
  window: {rate: 9/h, algorithm: sliding-window, per: user}
  slot: {concurrency: 1, per: user}
breakers:
  stock: {probes: 1, min_calls: 2, confidence: off, open_for: 1s}
policies:
  rates: {limits: [log, window]}
)");
  Journal journal;
  const Options options{.redis = url, .store_timeout = patient, .log = journal.log()};
  const Engine one{rules, options};
  const Engine other{rules, options};
  const AttributeList alice{{"user", "alice"}};

  const Policy rates = one.policy("rates");
  EXPECT_TRUE(rates.check(alice, {.cost = 2}) && rates.check(alice) && rates.refund(alice));
  EXPECT_EQ(other.policy("rates").refund(alice, 9).remaining, 9);

  const Decision holder = one.policy("slot").check(alice);
  EXPECT_EQ(other.policy("slot").check(alice).reason, Reason::busy);
  EXPECT_EQ(holder.ticket.renew(), TicketStatus::ok);
  EXPECT_EQ(holder.ticket.report(Outcome::success).status, TicketStatus::ok);

  EXPECT_TRUE(support::eventually([&] {
    one.policy("stock").check().ticket.report(Outcome::failure);
    return other.policy("stock").check({}, {.cost = 0}).reason == Reason::open;
  })) << journal.text();
  EXPECT_TRUE(support::eventually([&] {
    other.policy("stock").check().ticket.report(Outcome::success);
    return journal.text().find("closed") != std::string::npos;
  })) << journal.text();
}

}  // namespace penstock::tests
