#include <fmt/core.h>
#include <gmock/gmock.h>

#include "redis/slots.hpp"
#include "rig.hpp"
#include "store/tags.hpp"

namespace penstock::tests {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

Ask ask(const char* name, std::int64_t cost = 1, store::TicketId ticket = 0) {
  return {.name = name, .attributes = {{"user", "alice"}}, .cost = cost, .ticket = ticket};
}

/// One Cluster serves many cases, as it takes two seconds to start.
void start_over(Rig& rig, std::string_view user, std::string_view site = "rate: 1/day") {
  rig.ask_all({ask("user", 0)});
  rig.redis().call({"FLUSHALL"});
  rig.reload(
      fmt::format("limits: {{user: {{per: user, {}}}, site: {{{}}}}}\n"
                  "policies: {{both: {{limits: [site, user]}}}}",
                  user, site));
  rig.at(0ms);
}

constexpr const char* first_rules = "limits: {user: {rate: 5/min, per: user}}";

TEST(Cluster, EachTagHasItsOwnSixtyFourthOfTheSlots) {
  for (store::Tag tag = 0; tag < store::tag_count; ++tag) {
    EXPECT_EQ(redis::slot_of(store::text_of(tag)) / (redis::slot_count / store::tag_count), tag);
  }
}

TEST(Cluster, AGiveBackGoesToItsOwnWindowAndLeavesWhatRefilledMeanwhile) {
  Rig rig{Kind::cluster, first_rules};
  // The user takes `before` at 0 s. The site refuses a request for 4 that took from the user at 5 s. Before
  // those are given back at `then`, the user takes `meanwhile`.
  const struct {
    const char* user;
    int before;
    milliseconds then;
    int meanwhile;
    const char* expected;
  } rows[] = {
      {"rate: 10/10s", 0, 5s, 0, "10 of 10, retry 0, reset 0"},
      {"rate: 10/10s", 0, 6500ms, 0, "10 of 10, retry 0, reset 0"},
      {"rate: 10/10s", 0, 6500ms, 3, "7 of 10, retry 0, reset 3000"},
      {"rate: 10/10s", 0, 20s, 3, "7 of 10, retry 0, reset 3000"},
      {"rate: 10/10s", 8, 5250ms, 0, "7 of 10, retry 0, reset 3000"},
      {"rate: 10/10s, algorithm: fixed-window", 2, 6s, 3, "5 of 10, retry 0, reset 4000"},
      {"rate: 10/10s, algorithm: fixed-window", 2, 11s, 3, "7 of 10, retry 0, reset 9000"},
      {"rate: 10/10s, algorithm: sliding-log", 2, 6s, 0, "8 of 10, retry 0, reset 4000"},
      {"rate: 10/10s, algorithm: sliding-log", 2, 6s, 3, "5 of 10, retry 0, reset 10000"},
      {"rate: 10/10s, algorithm: sliding-log", 0, 6s, 3, "7 of 10, retry 0, reset 10000"},
      {"rate: 10/10s, algorithm: sliding-log", 2, 15s, 3, "7 of 10, retry 0, reset 10000"},
      {"rate: 10/32s, algorithm: sliding-window", 2, 6s, 3, "5 of 10, retry 0, reset 33000"},
      {"rate: 10/32s, algorithm: sliding-window", 2, 6s, 0, "8 of 10, retry 0, reset 27000"},
  };
  for (const auto& row : rows) {
    start_over(rig, row.user, "rate: 4/day");
    ASSERT_TRUE(rig.ask(ask("site", 4)) && rig.ask(ask("user", row.before)));
    rig.at(5s);
    const std::int64_t calls = rig.redis().calls("evalsha");
    std::optional<Decision> refusal;
    rig.begin(ask("both", 4), refusal);
    rig.run_until([&] { return rig.redis().calls("evalsha") > calls; });
    rig.at(row.then);
    ASSERT_TRUE(rig.ask(ask("user", row.meanwhile)));
    EXPECT_EQ(refusal.value().by, "site");
    EXPECT_THAT(testing::PrintToString(rig.ask(ask("user", 0))), testing::HasSubstr(row.expected))
        << row.user << " at " << row.then.count();
  }
}

TEST(Cluster, APolicyAcrossSlotsIsAllOrNothing) {
  Rig rig{Kind::cluster, first_rules};
  // The name was worked out from the description of the format, and must never change.
  rig.reload("limits: {it: {rate: 5/min, per: user}, user: {rate: 1/s}}");
  EXPECT_TRUE(rig.ask(ask("it")));
  EXPECT_THAT(rig.redis().call({"KEYS", "*"}), testing::ElementsAre("penstock:1{xw}GATc65PgNEkKPBRV"));

  start_over(rig, "rate: 2/h", "rate: 10/h");
  EXPECT_EQ(rig.count(ask("both"), 10), 2);
  EXPECT_EQ(rig.ask(ask("site", 0)).remaining, 8);
  EXPECT_EQ(rig.redis().calls("del"), 0) << "the site was never touched by a refusal";
  const std::int64_t calls = rig.redis().calls("evalsha");
  EXPECT_EQ(rig.count(ask("both"), 1000), 0);
  EXPECT_EQ(rig.redis().calls("evalsha"), calls) << "a spent user costs Redis nothing";

  start_over(rig, "rate: 5/h", "rate: 2/h");
  EXPECT_TRUE(rig.ask(ask("user", 5)));
  EXPECT_FALSE(rig.ask(ask("user")));
  EXPECT_EQ(rig.ask(ask("both", 3)).reason, Reason::too_large);

  start_over(rig, "concurrency: 1");
  EXPECT_TRUE(rig.ask(ask("site")));
  EXPECT_EQ(rig.ask(ask("both", 1, 7)).by, "site");
  EXPECT_EQ(rig.ask(ask("user", 0)).remaining, 1) << "the slot was given back";
  const std::int64_t holds = rig.redis().calls("zadd");
  EXPECT_EQ(rig.ask(ask("both", 1, 8)).by, "site");
  EXPECT_EQ(rig.redis().calls("zadd"), holds) << "nothing is taken once the site is known to be spent";

  start_over(rig, "concurrency: 1, ticket_ttl: 1s", "rate: 1/5s, max_wait: 5s");
  EXPECT_TRUE(rig.ask(ask("site")));
  EXPECT_EQ(rig.ask(ask("both", 1, 9)).wait, 5s);
  rig.at(6s - 1us);
  EXPECT_EQ(rig.ask(ask("user", 0)).reason, Reason::busy) << "a lease starts at the caller's turn";
}

}  // namespace
}  // namespace penstock::tests
