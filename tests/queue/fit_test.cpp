// A job's cost against the size that its key has.
#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <string>

#include "shop.hpp"

namespace penstock::tests {
namespace {

class QueueFit : public testing::Test {
 protected:
  static std::string rules_with(const std::string& limit) {
    return fmt::format("limits: {{it: {{per: user, {}}}}}\nqueues: {{orders: {{policy: it}}}}", limit);
  }

  /// An operator's order, with no end, for every key of the limit. A count of zero lifts it.
  static void set_rate(Operator& admin, std::int64_t count) {
    store::Pin pin = engine::Order{.rule = "it", .size = {{count, 1s}}}.pin();
    if (count == 0) pin.text.clear();
    boost::asio::io_context loop;
    const auto lane = admin.engine.open_lane(loop);
    bool given = false;
    admin.engine.orders().change({pin}, &lane->board(), [&](engine::Orders::Outcome) { given = true; });
    while (!given) loop.run_one();
  }

  support::RedisServer redis;
  const AttributeList ann{{"user", "ann"}};
};

TEST_F(QueueFit, ASubmissionIsJudgedByItsKeysOwnSizesFromNowOn) {
  const struct {
    const char* limit;
    bool accepted;
  } rows[] = {
      {"rate: 100/s, overrides: [{when: {user: ann}, rate: 10/s}]", false},
      {"rate: 100/s, overrides: [{when: {user: bob}, rate: 10/s}]", true},
      {"rate: 10/s, overrides: [{when: {user: ann}, rate: 100/s}]", true},
      {"rate: 100/s, overrides: [{until: '2099-01-01T00:00:00Z', rate: 10/s}]", true},
      {"rate: 100/s, overrides: [{from: '2001-01-01T00:00:00Z', rate: 10/s}]", false},
      {"rate: 10/s, overrides: [{until: '2001-01-01T00:00:00Z', rate: 100/s}]", false},
      {"rate: 10/s, overrides: [{from: '2099-01-01T00:00:00Z', rate: unlimited}]", true},
      {"rate: 100/s, overrides: [{when: {user: ann}, rate: 10/s}], "
       "adapt: {signal: load, steps: [{below: 50%, rate: 100/s}, {rate: 50/s}]}",
       false},
  };
  for (const auto& row : rows) {
    const Shop shop{rules_with(row.limit), redis};
    const auto submit = [&] { shop.submit("0", ann, {.cost = 50}); };
    if (row.accepted) {
      EXPECT_NO_THROW(submit()) << row.limit;
    } else {
      EXPECT_THAT(submit, testing::ThrowsMessage<RequestError>(testing::HasSubstr("can ever admit")))
          << row.limit;
    }
  }
}

TEST_F(QueueFit, AJobWaitsOutAnOrderThatShrinksItsLimitAndHoldsUpNoCheaperJob) {
  const std::string yaml = rules_with("rate: 10/s, overrides: [{when: {user: ann}, rate: 100/s}]");
  const Shop shop{yaml, redis};
  const std::string costly = shop.submit("0", ann, {.cost = 60});
  const std::string cheap = shop.submit("1", ann);
  Operator admin{yaml, redis.url()};
  set_rate(admin, 50);
  ASSERT_TRUE(eventually([&] { return shop.engine.policy("it").check(ann, {.cost = 0}).limit == 50; }));

  const Recorder recorder{shop.orders};
  EXPECT_EQ(shop.end_of(cheap).state, JobState::done);
  EXPECT_EQ(shop.now(costly).state, JobState::waiting);
  set_rate(admin, 0);
  const JobStatus end = shop.end_of(costly);
  EXPECT_EQ(std::tie(end.state, end.attempts), std::tuple(JobState::done, 1));
}

TEST_F(QueueFit, AJobThatANewOverrideLeavesNoRoomForIsDeadAndItsKeyGoesOn) {
  Shop shop{rules_with("rate: 100/s"), redis};
  const std::string costly = shop.submit("0", ann, {.cost = 50});
  const std::string cheap = shop.submit("1", ann);
  shop.engine.reload(Rules::parse(rules_with("rate: 100/s, overrides: [{when: {user: ann}, rate: 10/s}]")));
  const Recorder recorder{shop.orders};
  EXPECT_EQ(shop.end_of(cheap).state, JobState::done);
  EXPECT_THAT(shop.now(costly).error, testing::HasSubstr("can ever admit"));
}

}  // namespace
}  // namespace penstock::tests
