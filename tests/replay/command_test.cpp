#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/scratch.hpp"

namespace penstock {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr std::string_view rules_text = R"(
limits:
  per-user: {rate: 2/s, per: user}
  paced: {rate: 10/s, algorithm: leaky-bucket, when: {plan: free}}
  tokens: {rate: 100/min, cost: tokens}
policies:
  both: {limits: [per-user, tokens]}
)";

class ReplayCommand : public testing::Test {
 protected:
  support::Finished replay(const std::string& policy, std::string_view content,
                           std::vector<std::string> options = {}) {
    options.insert(options.begin(), {PENSTOCK_BINARY, "replay", "--rules", rules, "--policy", policy});
    options.push_back(scratch.write("trace.csv", content));
    return support::run(options);
  }

  std::string decisions(const std::string& policy, std::string_view content) {
    const std::string file = scratch.path() / "decisions.csv";
    EXPECT_EQ(replay(policy, content, {"--decisions", file}).err, "");
    const std::string rows = support::read_file(file);
    EXPECT_THAT(rows, testing::StartsWith("line,allowed,reason,by,remaining,retry_after_ms,wait_ms\n"));
    return rows.substr(rows.find('\n') + 1);
  }

  support::Scratch scratch;
  std::string rules = scratch.write("rules.yaml", rules_text);
  std::string trace = scratch.path() / "trace.csv";
};

TEST_F(ReplayCommand, WritesDecisionsInOrderOfTime) {
  EXPECT_EQ(decisions("per-user", "time,user,cost\n0.5,a,1\n0,a,2\n0.499999,a,1\n0.5,b,3\n"),
            "3,1,ok,per-user,0,0,0\n"
            "4,0,limited,per-user,0,1,0\n"
            "2,1,ok,per-user,0,0,0\n"
            "5,0,too_large,per-user,2,,0\n");
}

TEST_F(ReplayCommand, WritesWaitsAndLeavesNullsEmpty) {
  EXPECT_EQ(decisions("paced", "time,plan\n1,free\n1,free\n1,paid\n"),
            "2,1,ok,paced,9,0,0\n"
            "3,1,ok,paced,8,0,100\n"
            "4,1,ok,,,0,0\n");
}

TEST_F(ReplayCommand, ReportsInJson) {
  const support::Finished finished =
      replay("both", "time,who,tokens\n1,a,10\n1,a,10\n1,a,10\n2,b,90\n2,,1\nsoon,a,1\n",
             {"--json", "--attribute", "user=who"});
  EXPECT_EQ(json::parse(finished.out), json::parse(R"({
    "requests": 4, "allowed": 2, "refused": 2, "skipped": 2, "breaker_openings": 0, "first_openings": [],
    "delayed": 0, "longest_wait_ms": 0, "policy": "both",
    "first": "1970-01-01T00:00:01Z", "last": "1970-01-01T00:00:02Z",
    "refused_by": [{"by": "per-user", "reason": "limited", "refused": 1},
                   {"by": "tokens", "reason": "limited", "refused": 1}],
    "most_refused": [{"by": "per-user", "attributes": {"user": "a"}, "refused": 1, "refused_at_most": 1,
                      "first": "1970-01-01T00:00:01Z", "last": "1970-01-01T00:00:01Z"}],
    "most_refused_exact": true,
    "period_seconds": 1,
    "periods": [{"start": "1970-01-01T00:00:01Z", "requests": 3, "refused": 1},
                {"start": "1970-01-01T00:00:02Z", "requests": 1, "refused": 1}],
    "skipped_lines": [
      {"cause": "the time is not Unix time or ISO 8601 since 1970; other spellings need a --time-format, such as '%d/%m/%Y %H:%M:%E*S'",
       "count": 1, "examples": [{"line": 7, "text": "soon"}]},
      {"cause": "limit \"per-user\" needs the attribute \"user\", which the request lacks",
       "count": 1, "examples": [{"line": 6, "text": ""}]}],
    "warnings": []})"));
}

TEST_F(ReplayCommand, PrintsWhatTheManualShows) {
  const std::string source = PENSTOCK_SOURCE_DIR;
  const support::Finished finished =
      support::run({PENSTOCK_BINARY, "replay", "--rules", source + "/examples/access-log.yaml", "--policy",
                    "site", source + "/examples/access.log"});
  EXPECT_THAT(finished.out, HasSubstr("7  refused"));
  EXPECT_THAT(support::read_file(source + "/docs/replay.md"), HasSubstr(finished.out));
}

TEST_F(ReplayCommand, ReadsAPipe) {
  const support::Finished finished =
      support::run({"sh", "-c", R"(printf 'time,user\n1,a\n' | "$0" replay --rules "$1" --policy per-user -)",
                    PENSTOCK_BINARY, rules});
  EXPECT_THAT(finished.out, HasSubstr("1  allowed (100.0%)"));
}

TEST_F(ReplayCommand, KeepsUsersTextAsText) {
  constexpr std::string_view content = "time,user,cost\n1,\x1b[2J\xff,3\n\x1b[2J,a,1\n";
  EXPECT_THAT(replay("per-user", content).out,
              testing::AllOf(HasSubstr(R"(user="\x1b[2J\xff")"), testing::Not(HasSubstr("\x1b"))));
  EXPECT_EQ(json::parse(replay("per-user", content, {"--json"}).out)["most_refused"][0]["attributes"]["user"],
            "\x1b[2J\uFFFD");
}

TEST_F(ReplayCommand, WarnsOfFiguresThatMayMislead) {
  EXPECT_THAT(replay("paced", "time\n1\n").out, HasSubstr(R"(no request has the attribute "plan")"));
  EXPECT_THAT(replay("paced", "time,plan\n46400.379,free\n").out, HasSubstr("a spreadsheet's day numbers"));
  EXPECT_THAT(replay("paced", "time,plan\n20270102,free\n").out, HasSubstr("look like dates"));
}

TEST_F(ReplayCommand, IgnoresACostColumnThatNoLimitReads) {
  const std::string content = "time,tokens,cost\n1,60,0.002\n1,60,0\n";
  EXPECT_EQ(decisions("tokens", content), "2,1,ok,tokens,40,0,0\n3,0,limited,tokens,40,12000,0\n");
}

TEST_F(ReplayCommand, SaysWhenCountsAreApproximate) {
  std::string content = "time,user,cost\n";
  for (int user = 0; user < 9000; ++user) content += "1," + std::to_string(user) + ",3\n";
  EXPECT_THAT(replay("per-user", content).out,
              testing::AllOf(HasSubstr("approximate"), HasSubstr("1 to 2  user=")));
}

TEST_F(ReplayCommand, FailsWithTheCause) {
  constexpr std::string_view good = "time,user\n1,a\n";
  const struct {
    const char* policy;
    std::string_view content;
    std::vector<std::string> options;
    const char* message;
  } rows[] = {
      {"per-usr", good, {}, R"(did you mean "per-user")"},
      {"both", good, {}, R"(no column "tokens", only "time", "user")"},
      {"per-user",
       R"({"time":1,"name":"a"})",
       {},
       R"(the request lacks (line 1). The columns are "time", "name")"},
      {"per-user", good, {"--attribute", "user"}, "NAME=COLUMN"},
      {"per-user", good, {"--attribute", "ip=user"}, R"(the policy reads only "user")"},
      {"per-user", good, {"--decisions", scratch.path() / "." / "trace.csv"}, "would overwrite the trace"},
      {"per-user", good, {"--decisions", rules}, "would overwrite the rules"},
      {"per-user", good, {"--decisions", scratch.path() / "none" / "out"}, "No such file or directory"},
      {"per-user", good, {"--decisions", "/dev/full"}, "No space left on device"},
  };
  for (const auto& row : rows) {
    const support::Finished finished = replay(row.policy, row.content, row.options);
    EXPECT_EQ(finished.status, 1) << row.message;
    EXPECT_EQ(finished.out, "") << row.message;
    EXPECT_THAT(finished.err, HasSubstr(row.message));
    EXPECT_EQ(support::read_file(trace), row.content);
  }
  EXPECT_EQ(support::read_file(rules), rules_text);
}

TEST_F(ReplayCommand, NamesATraceThatItCannotOpen) {
  const auto error_for = [&](const std::string& path) {
    return support::run({PENSTOCK_BINARY, "replay", "--rules", rules, "--policy", "both", path}).err;
  };
  EXPECT_THAT(error_for(trace), HasSubstr("trace.csv: No such file or directory"));
  EXPECT_THAT(error_for(scratch.path()), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace penstock
