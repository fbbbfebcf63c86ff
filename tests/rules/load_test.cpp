#include "rules/load.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "rules/describe.hpp"

namespace penstock::rules {
namespace {

using testing::HasSubstr;

std::string fault_in(const std::string& yaml) {
  try {
    parse({.text = yaml});
  } catch (const RulesError& error) {
    return error.what();
  }
  return "no fault";
}

std::string described(const std::string& yaml) { return describe(*parse({.text = yaml})); }

TEST(Load, AFaultInTheGateOrInEnvoysFormatNamesItsLineAndCause) {
  const std::string gate = "limits: {it: {rate: 5/s}}\ngate:\n  ";
  const std::string envoy = "domain: d\ndescriptors:\n  - ";
  const std::pair<std::string, const char*> rows[] = {
      {gate + "trusted_proxies: [proxy.example]", "not an IP address"},
      {gate + "trusted_proxies: 10.0.0.0/33", "not an address range"},
      {gate + "deny_status: 200", "from 400 to 599"},
      {gate + "attributes: {user: X-User}", "takes a map"},
      {gate + "attributes: {user: {default: a}}", "needs a header's name"},
      {gate + "attributes: {ip: {header: X-Real-IP}}", "has a meaning already"},
      {gate + "attributes: {cost: {header: X-Cost}}", "has a meaning already"},
      {envoy + "{key: a, share_threshold: true}", "needs a value with a *"},
      {envoy + "{key: a, rate_limit: {unit: day, shadow_mode: true}}", R"("shadow_mode" in rate_limit)"},
      {envoy + "{key: a, rate_limit: {unit: day}, shadow_mode: maybe}", "true or false"},
      {envoy + "{key: a, rate_limit: {unit: day, requests_per_unit: 4294967296}}", "from 0 to 4294967295"},
      {envoy + "{key: a, rate_limit: {requests_per_unit: 1}}", "is not second"},
      {envoy + "{key: a, rate_limit: {unit: day, name: \xff}}", "not UTF-8"},
      {envoy + "{key: a, descriptors: {key: b}}", "takes a list"},
  };
  for (const auto& [yaml, cause] : rows) {
    EXPECT_THAT(fault_in(yaml), testing::AllOf(testing::StartsWith("rules:3: "), HasSubstr(cause))) << yaml;
  }
  EXPECT_THAT(fault_in(envoy + "key: 'a\n  - key: b\n"), HasSubstr("a quote is never closed"));
}

TEST(Load, AFaultInALimitNamesItsLineAndCause) {
  // Each is the last line of a limit that begins on line 2.
  const std::pair<std::string, const char*> rows[] = {
      {"brust: 3", R"(unknown key "brust"; did you mean "burst"?)"},
      {"colour: red", "expected one of rate, algorithm, burst"},
      {"rate: 6/s", R"("rate" is repeated from line 3)"},
      {"Rate: 6/s", R"("rate" is repeated)"},
      {"algorithm: token-buckit", R"(did you mean "token-bucket"?)"},
      {"burst:", R"("burst" has no value)"},
      {"burst: [1]", "takes a plain value"},
      {"burst: 2.5", "not a whole number"},
      {"burst: 0", "burst must be from 1"},
      {"burst: 1000000000001", "burst must be from 1"},
      {"burst: 15811200001", "over 100 years to refill"},
      {"max_wait: 5", "not a duration"},
      {"max_wait: 25h", "max_wait must be from 0 to 1day"},
      {"starts: first-request", "starts has no effect except on a fixed-window"},
      {"utc_offset: +08:00", "utc_offset has no effect"},
      {"cost: 0", "cost must be from 1"},
      {"cost: -1", "not a whole number"},
      {"cost: 6", "a cost of 6 can never fit in 5"},
      {"per: []", "empty list"},
      {"per: [a, a]", R"("a" is listed twice)"},
      {"per: a, b", "a list goes in brackets"},
      {"per: cost", "reserved"},
      {"per: ''", "1 to 128 printable bytes"},
      {"when: free", "takes a map"},
      {"when: {}", "when is empty"},
      {"when: {ip: 10.0.0.0/33}", "not an address range"},
      {"when: {ip: 10.0.0/8}", "not an address range"},
      {"when: {plan: !free }", "YAML tag"},
      {"when: {plan: '!free'}", "no negation"},
      {"when: {path: '^/api/.*'}", "regular expressions"},
      {"when: {ip: 10.0.0.1-10.0.0.9}", "not an address range"},
      {"algorithm: leaky-bucket\n    burst: 1\n    max_wait: 1s", "max_wait has no effect"},
      {"algorithm: fixed-window\n    utc_offset: +08:00", "boundaries it moves"},
      {"when: {host: *.example.com}", "needs quotes"},
      {"algorithm: sliding-log\n    burst: 5", "burst has no effect"},
      {"algorithm: fixed-window\n    max_wait: 1s", "max_wait has no effect"},
      {"algorithm: fixed-window\n    starts: first-request\n    utc_offset: '+01:00'", "has no effect"},
  };
  for (const auto& [lines, cause] : rows) {
    const std::string fault = fault_in("limits:\n  a:\n    rate: 5/s\n    " + lines + "\n");
    EXPECT_THAT(fault, testing::StartsWith(fmt::format("rules:{}: ", 4 + std::ranges::count(lines, '\n'))));
    EXPECT_THAT(fault, HasSubstr(cause));
  }
}

TEST(Load, AFaultElsewhereNamesItsLineAndCause) {
  const std::string two =
      "limits:\n  a: {rate: 1/s, max_wait: 1s}\n  b: {rate: 1/s, algorithm: leaky-bucket}\n";
  const std::pair<std::string, const char*> rows[] = {
      {"", "rules:1: the rules define no limits"},
      {"- a", "rules:1: a rules file is a map"},
      {",", "rules:1: this is not valid YAML"},
      {"limits: {a: {rate: 1/s}", "this is not valid YAML"},
      {"limits:\n\ta: {rate: 1/s}", "rules:2: this is not valid YAML: illegal map value; indent with spaces"},
      {"limit: {}", R"(rules:1: unknown key "limit"; did you mean "limits"?)"},
      {"limits:\n  a: 5/s", R"(rules:2: "a" takes a map, such as {rate: 5/s})"},
      {"limits:\n  a: {per: user}", R"(rules:2: limit "a": a rate is required)"},
      {"limits:\n  a: {rate:5/s}", "put a space after the colon"},
      {"limits:\n  a: {rate: 9/M}", "minutes or months"},
      {"limits:\n  a: {rate: 1/week, algorithm: fixed-window, utc_offset: '+24:00'}", "less than 24 hours"},
      {"limits:\n  a:\n    rate: 1/s\n    when:\n      plan: free, trial", "put a list in brackets"},
      {"limits:\n  a: {rate: 0.5/s}", "write 1/2s"},
      {"limits:\n  a: {rate: 1000000000001/s}", "count must be from 0 to 10^12"},
      {"limits:\n  a: {rate: 1/367day}", "period must be from 1ms to 366day"},
      {"limits:\n  a: {rate: 1/0.999ms}", "period must be from 1ms to 366day"},
      {"limits:\n  a: {rate: 100001/s, algorithm: sliding-log}", "at most 100000"},
      {"limits:\n  a: {rate: 0/s, burst: 5}", "burst has no effect"},
      {"limits:\n  a b: {rate: 1/s}", R"(rules:2: limit "a b": a name is)"},
      {two + "  a: {rate: 2/s}", R"(rules:4: "a" is repeated from line 2)"},
      {two + "---\n" + two, "rules:5: a second YAML document"},
      {two + "policies:\n  a: {limits: [b]}", "rules:5: policy \"a\": the name is taken"},
      {two + "policies:\n  p: {}", "rules:5: policy \"p\": a policy needs limits, a breaker or retry"},
      {two + "policies:\n  p:\n    limits: [A]",
       R"(rules:6: policy "p": there is no limit "A"; did you mean "a"?)"},
      {two + "policies:\n  p: {limits: [a, a]}", "listed twice"},
      {two + "policies:\n  p: {limits: [a, b]}", "only one such limit"},
      {two + "policies:\n  p: {limits: a}\n  q: {limits: p}", R"(rules:6: policy "q": "p" is a policy)"},
      {std::string(100, '['), "nested more than 32 deep"},
      {"a: &a [*a]", "inside its own anchor"},
      {std::string(max_file_bytes + 1, '#'), "larger than 8 MiB"},
  };
  for (const auto& [yaml, fault] : rows) EXPECT_THAT(fault_in(yaml), HasSubstr(fault));
}

TEST(Load, AFaultInSlotsABreakerOrRetryNamesItsLineAndCause) {
  const std::string slots = "limits:\n  a:\n    concurrency: 5\n    ";
  const std::string breaker = "breakers:\n  b:\n    per: host\n    ";
  const std::string policy = "breakers: {b: }\npolicies:\n  p:\n    ";
  const std::pair<std::string, const char*> rows[] = {
      {"limits:\n  a:\n    rate: 1/s\n    concurrency: 5", "put two limits in a policy"},
      {"limits:\n  a:\n    rate: 1/s\n    ticket_ttl: 5s", "ticket_ttl has no effect"},
      {slots + "burst: 2", "burst has no effect on a concurrency limit"},
      {slots + "cost: 2", "cost has no effect on a concurrency limit"},
      {slots + "ticket_ttl: 0", "ticket_ttl must be from 1ms to 1day"},
      {breaker + "failure_rate: 30", "write one such as 30%"},
      {breaker + "failure_rate: 1", "write one such as 30%"},
      {breaker + "failure_rate: 30,5%", "not a percentage"},
      {breaker + "failure_rate: 0%", "failure_rate must be from 0.01% to 100%"},
      {breaker + "failure_rate: 101%", "failure_rate must be from"},
      {breaker + "confidence: 100%", "confidence must be from 50% to 99.9999%"},
      {breaker + "min_calls: 0", "min_calls must be from 1"},
      {breaker + "max_open_for: 9s", "max_open_for must be from 10s"},
      {breaker + "probes: 0", "probes must be from 1 to 1000"},
      {breaker + "adapt: {min: 20%}", "both bounds"},
      {breaker + "adapt: {min: 40%, max: 20%}", "min must be below its max"},
      {breaker + "adapt: {min: 20%, max: 40%}\n    failure_rate: 50%", "must be within adapt's min and max"},
      {breaker + "fallback: " + std::string(65536, 'x'), "over 64 KiB"},
      {breaker + "fallback: caf\xe9", "not UTF-8"},
      {breaker + "window_size: 5s", R"(breaker "b": unknown key "window_size")"},
      {policy + "breaker: B", R"(there is no breaker "B"; did you mean "b"?)"},
      {policy + "limits: [b]", R"("b" is a breaker, not a limit)"},
      {policy + "retry: 3", "takes a map, such as {attempts: 3}"},
      {policy + "retry: {attempts: 0}", "attempts must be from 1 to 1000"},
      {policy + "retry: {backoff: 2s, max_backoff: 1s}", "max_backoff must be from 2s"},
      {policy + "retry: {attemps: 2}", R"(policy "p": retry: unknown key "attemps")"},
  };
  for (const auto& [yaml, cause] : rows) {
    EXPECT_THAT(fault_in(yaml), testing::AllOf(testing::StartsWith("rules:4: "), HasSubstr(cause)));
  }
}

TEST(Load, AFallbackIsAnyYamlValueAsJson) {
  const std::pair<const char*, const char*> rows[] = {
      {"{in_stock: False, left: 0, price: 1.10, tags: [a, ~]}",
       R"({"in_stock":false,"left":0,"price":1.10,"tags":["a",null]})"},
      {"['true', '5', 007, no, 12345678901234567890123]",
       R"(["true","5","007","no",12345678901234567890123])"},
      {R"("say \"hi\"\r\n")", R"("say \"hi\"\r\n")"},
      {"null", "null"},
  };
  for (const auto& [yaml, json] : rows) {
    EXPECT_EQ(parse({.text = fmt::format("breakers: {{b: {{fallback: {}}}}}", yaml)})
                  ->breakers()
                  .at(0)
                  .rule.fallback,
              json);
  }
}

TEST(Load, ABreakerHasItsDefaultsAndIsDescribed) {
  EXPECT_EQ(
      described("breakers: {b: }\nlimits: {db: {concurrency: 3}}\npolicies: {p: {breaker: b, retry: }}"),
      "policy p: a request must pass this breaker\n"
      "  breaker b: opens at 50% failures, shared by all callers\n"
      "    It judges at least 20 calls from the last 10s, at 99% confidence.\n"
      "    It stays open for 10s, then lets 5 through as probes.\n"
      "  retry: up to 3 attempts in all\n"
      "    The pause is up to 100ms, doubling up to 10s.\n"
      "    Retries stay within 20% of first attempts, plus up to 10/s.\n\n"
      "limit db: 3 at once, shared by all callers\n"
      "  A call holds a slot until it is reported, or has gone 30s without renewal.\n"
      "  While Redis is away, each node enforces its share.\n\n");
  EXPECT_EQ(described("breakers: {b: {failure_rate: 30%, confidence: off}}"),
            described("Breakers: {b: {Failure-Rate: 0.3, confidence: False}}"));
}

TEST(Load, AliasesCannotMakeASmallFileHuge) {
  std::string yaml = "a0: &a0 x\n";
  for (int i = 1; i < 30; ++i) yaml += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(fault_in(yaml), HasSubstr("expand to more than"));
}

TEST(Load, TheEndsOfTheRangesAreValid) {
  for (const char* limit :
       {"rate: 1000000000000/ms", "rate: 1/366day, burst: 100", "rate: 5/s, burst: 15811200000",
        "rate: 100000/s, algorithm: sliding-log", "rate: 1/s, max_wait: 1day"}) {
    EXPECT_EQ(fault_in(fmt::format("limits: {{a: {{{}}}}}", limit)), "no fault");
  }
}

TEST(Load, AFileMeansTheSameHoweverItWasSaved) {
  const std::string clean = "limits:\n  a: {rate: 5/s, algorithm: leaky-bucket, max_wait: 1s}\n";
  std::string utf16 = "\xff\xfe";
  for (const char letter : clean) utf16 += {letter, '\0'};
  for (const std::string& yaml : {
           "\xef\xbb\xbf" + clean,
           utf16,
           std::string{"# A comment\rlimits:\r  a: {rate: 5/s, algorithm: leaky-bucket, max_wait: 1s}\r"},
           "---\n" + clean + "policies:\n---\n",
           std::string{
               "Limits:\r\n\r\n  a:\r\n    RATE: 5/S\r\n    algorithm: Leaky_Bucket\r\n    max-wait: 1 sec"},
           std::string{
               R"({"limits": {"a": {"rate": "5/s", "algorithm": "leaky-bucket", "max_wait": "1s"}}})"},
           std::string{"limits:\n  a: {<<: {rate: 9/s, max_wait: 1s}, rate: 5/s, algorithm: leaky-bucket}"},
       }) {
    EXPECT_EQ(described(yaml), described(clean));
  }
}

TEST(Load, YamlsTrueMatchesJsons) {
  const auto book = parse({.text = "limits: {a: {rate: 1/s, when: {trial: True}}}"});
  EXPECT_TRUE(book->limits().at(0).when.at(0).matches("true"));
}

TEST(Describe, GivesTheMostThatEachAlgorithmAdmitsInAPeriod) {
  EXPECT_THAT(described("limits: {a: {rate: 100/min}}"), HasSubstr("at most 200 in any 1min"));
  EXPECT_THAT(described("limits: {a: {rate: 100/min, burst: 5}}"), HasSubstr("at most 105 in any 1min"));
  EXPECT_THAT(described("limits: {a: {rate: 1/min, burst: 100, algorithm: leaky-bucket}}"),
              HasSubstr("at most 1 at once and 2 in any 1min"));
  EXPECT_THAT(described("limits: {a: {rate: 100/min, algorithm: fixed-window}}"),
              HasSubstr("so 200 in the 1min"));
  EXPECT_THAT(described("limits: {a: {rate: 100/min, algorithm: sliding-window}}"),
              HasSubstr("at most 100 in any 1min"));
}

}  // namespace
}  // namespace penstock::rules
