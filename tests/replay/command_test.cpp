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

TEST_F(ReplayCommand, CountsAnIpv6ClientByItsNetworkAsTheGateDoes) {
  const std::string limit = "limits: {it: {rate: 1/h, per: ip, when: {ip: ['2001:db8::/112', 192.0.2.1]}}}\n";
  const char* const log =
      "time,ip\n1,2001:db8::1\n1,2001:DB8::2\n1,2001:db8::1:0\n1,192.0.2.1\n1,::ffff:192.0.2.1\n";
  rules = scratch.write("rules.yaml", limit);
  const json refused = json::parse(replay("it", log, {"--json"}).out);
  EXPECT_EQ(refused["refused"], 2);
  EXPECT_EQ(refused["most_refused"].at(0)["attributes"]["ip"], "2001:db8::/64");
  rules = scratch.write("rules.yaml", limit + "gate: {ipv6_prefix: 128}");
  EXPECT_EQ(json::parse(replay("it", log, {"--json"}).out)["refused"], 1);
}

TEST_F(ReplayCommand, AdviceCountsAnIpv6ClientByItsNetwork) {
  std::string log = "time,ip\n";
  for (int i = 0; i < 600; ++i)
    log += std::to_string(1'800'000'000 + i) + ",2001:db8:0:" + std::to_string(i % 3) +
           "::" + std::to_string(i) + "\n";
  std::vector<std::string> command{PENSTOCK_BINARY, "advise", scratch.write("trace.csv", log), "--per", "ip",
                                   "--refuse",      "1%"};
  EXPECT_THAT(support::run(command).out, HasSubstr("each of the 3 keys"));
  command.insert(command.end(), {"--ipv6-prefix", "128"});
  EXPECT_THAT(support::run(command).out,
              testing::AllOf(HasSubstr("each of the 600 keys"), HasSubstr("gate:\n  ipv6_prefix: 128\n")));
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
    "shadow_refused": 0, "shadow_refused_by": [], "most_shadow_refused": [],
    "bans": 0, "most_banned": [], "adapted": [],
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

TEST_F(ReplayCommand, WritesAPageThatKeepsUsersTextAsText) {
  const std::string page = scratch.path() / "report.html";
  const std::string markup = "<img src=x onerror='alert(1)'>&";
  rules = scratch.write("rules.yaml",
                        "limits: {one: {rate: 1/s, per: <b>}}\n"
                        "breakers: {b: {per: <b>, min_calls: 1, confidence: off}}\n"
                        "policies: {p: {limits: [one], breaker: b}}");
  const std::string row = "1," + markup + ",success\n";
  EXPECT_THAT(replay("p", "time,<b>,outcome\n" + row + row + "2," + markup + ",failure\n</style>" + row,
                     {"--html", page})
                  .out,
              HasSubstr("1  refused"));
  const std::string html = support::read_file(page);
  EXPECT_THAT(html, HasSubstr("&lt;b&gt;=&quot;&lt;img src=x onerror=&#39;alert(1)&#39;&gt;&amp;&quot;"));
  EXPECT_THAT(html, HasSubstr("&lt;/style&gt;1"));
  EXPECT_THAT(html, HasSubstr("1970-01-01 00:00:01\nAllowed: 1\nRefused: 1</title>"));
  EXPECT_THAT(html, HasSubstr("The breaker opened 1 time"));
  for (const char* foreign : {"<img", "<script", "<link", "url(", "://"}) {
    EXPECT_THAT(html, testing::Not(HasSubstr(foreign)));
  }
}

TEST_F(ReplayCommand, ReportsShadowRefusalsAndBans) {
  rules = scratch.write("rules.yaml", R"(
limits:
  real: {rate: 3/s, per: user, ban: {after: 2, within: 10s, for: 1min}}
  trial: {rate: 2/s, per: user, shadow: true}
  strict: {rate: 1/s, shadow: true}
policies:
  p: {limits: [real, trial, strict]}
)");
  std::string content = "time,user\n";
  for (const char* row : {"1,a\n", "100,a\n"}) {
    for (int i = 0; i < 8; ++i) content += row;
  }
  const std::string page = scratch.path() / "report.html";
  const json report = json::parse(replay("p", content, {"--json", "--html", page}).out);
  EXPECT_EQ(report["refused_by"], json::parse(R"([{"by": "real", "reason": "limited", "refused": 4},
                                                  {"by": "real", "reason": "banned", "refused": 6}])"));
  EXPECT_EQ(report["most_refused"].size(), 1);
  EXPECT_EQ(report["most_refused"][0]["refused"], 10);
  EXPECT_EQ(report["bans"], 2);
  EXPECT_EQ(report["most_banned"][0]["bans"], 2);
  EXPECT_EQ(report["shadow_refused"], 4);
  EXPECT_EQ(report["shadow_refused_by"],
            json::parse(R"([{"by": "trial", "refused": 2}, {"by": "strict", "refused": 4}])"));
  EXPECT_EQ(report["most_shadow_refused"][0]["attributes"]["user"], "a");
  for (const std::string& text : {replay("p", content).out, support::read_file(page)}) {
    EXPECT_THAT(text, testing::AllOf(HasSubstr("Who was banned"), HasSubstr("Who would have been refused")));
  }
}

TEST_F(ReplayCommand, AdaptsToSignalsInTheTraceOrBesideIt) {
  rules = scratch.write(
      "rules.yaml",
      "limits: {it: {rate: 9/s, adapt: {signal: cpu, steps: [{below: 50%, rate: 9/s}, {rate: 2/s}]}}}");
  const auto trace_with = [](const std::string& high, const std::string& low) {
    std::string content = "time,cpu\n10," + high + "\n";
    for (int i = 0; i < 5; ++i) content += "60,\n";
    content += "70," + low + "\n";
    for (int i = 0; i < 5; ++i) content += "120,\n";
    return content;
  };
  const std::string readings = scratch.write("cpu.csv", "Time;CPU\n10;0,9\n70;10 %\n");
  for (const support::Finished& finished :
       {replay("it", trace_with("90%", "0.1"), {"--json"}),
        replay("it", trace_with("", ""), {"--json", "--signals", readings})}) {
    const json report = json::parse(finished.out);
    EXPECT_EQ(report["refused"], 3);
    EXPECT_EQ(report["adapted"], json::parse(R"([{"limit": "it", "lowest": 2, "highest": 9}])"));
    EXPECT_EQ(report["warnings"], json::array());
  }
  EXPECT_THAT(replay("it", trace_with("", "")).out,
              testing::AllOf(HasSubstr("it stayed at 9/s"), HasSubstr(R"(the signal "cpu" has no reading)")));
  EXPECT_THAT(replay("it", trace_with("high", "")).err, HasSubstr(R"(trace.csv:2: the reading "high")"));
}

TEST_F(ReplayCommand, HasNoNameThatASpreadsheetWouldRun) {
  for (const std::string name : {"=1", "+1", "-1", "@a", "a,=1"}) {
    rules = scratch.write("rules.yaml", "limits: {'" + name + "': {rate: 1/s}}");
    EXPECT_THAT(replay(name, "time\n1\n").err, HasSubstr("begins with a letter or digit"));
  }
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
      {"per-user", good, {"--html", trace}, "--html would overwrite the trace"},
      {"per-user",
       good,
       {"--html", trace + "2", "--decisions", trace + "2"},
       "would overwrite the decisions"},
      {"per-user", good, {"--html", "/dev/full"}, "No space left on device"},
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
