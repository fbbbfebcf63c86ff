// Real traffic: excerpts of the NASA-HTTP log, Elastic's example Apache log and the Azure LLM inference
// traces. They are not part of this repository; PENSTOCK_TRACES names the folder that holds them.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "replay/advice/advice.hpp"
#include "replay/replay.hpp"
#include "rules/load.hpp"
#include "rules/quantities.hpp"
#include "support/scratch.hpp"

namespace penstock::replay {
namespace {

constexpr std::string_view rules_text = R"(
limits:
  window: {rate: 10/min, algorithm: fixed-window, per: ip}
  host-window: {rate: 10/min, algorithm: fixed-window, per: host}
  bucket: {rate: 3/10s, per: ip}
  tokens: {rate: 400000/min, algorithm: fixed-window}
  context-tokens: {rate: 400000/min, algorithm: fixed-window, cost: context_tokens}
# The logs are anonymised, with all their IPv6 clients in one network.
gate: {ipv6_prefix: 128}
)";

class PublicTraces : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* chosen = std::getenv("PENSTOCK_TRACES")) folder = chosen;
    if (!std::filesystem::is_directory(folder))
      GTEST_SKIP() << "set PENSTOCK_TRACES to the folder of public traces";
  }

  std::filesystem::path folder = PENSTOCK_SOURCE_DIR "/../shared/data/traces";
};

TEST_F(PublicTraces, GiveTheFiguresOfIndependentCounts) {
  // Windows were counted by key and minute with awk, and the bucket simulated in exact fractions.
  constexpr struct {
    const char* file;
    const char* policy;
    const char* cost_column;
    std::int64_t requests;
    std::int64_t refused;
    std::int64_t most_for_one_key = 0;
  } rows[] = {
      {"nasa_jul95_common.log", "window", "", 7084, 62, 12},
      {"nasa_19950701.tsv", "host-window", "", 9999, 21, 3},
      {"elastic_apache_combined.log", "window", "", 10000, 1729, 284},
      {"elastic_apache_combined.log", "bucket", "", 10000, 1068, 215},
      {"AzureLLMInferenceTrace_code.csv", "tokens", "ContextTokens", 8819, 2757},
      {"AzureLLMInferenceTrace_conv.csv", "tokens", "ContextTokens", 19366, 1885},
      {"AzureLLMInferenceTrace_conv.csv", "context-tokens", "", 19366, 1885},
  };
  const auto book = rules::parse({.text = std::string{rules_text}});
  for (const auto& row : rows) {
    SCOPED_TRACE(testing::Message() << row.file << " by " << row.policy);
    const Result result =
        run(book, {.policy = row.policy,
                   .source = {.trace = {.path = folder / row.file, .cost_column = row.cost_column}}});
    EXPECT_EQ(result.tally.requests(), row.requests);
    EXPECT_EQ(result.tally.refused, row.refused);
    EXPECT_EQ(result.skipped.count(), 0);
    const std::vector<RefusedKey> top = result.tally.keys.top(1);
    EXPECT_EQ(top.empty() ? 0 : top.front().at_least, row.most_for_one_key);
  }
}

/// Each with the header, if the file is a table.
std::pair<std::string, std::string> halves_of(const std::filesystem::path& file) {
  const std::string text = support::read_file(file);
  const std::string header = file.extension() == ".log" ? "" : text.substr(0, text.find('\n') + 1);
  std::size_t middle = 0;
  for (auto lines = std::ranges::count(text, '\n') / 2; lines > 0; --lines)
    middle = text.find('\n', middle) + 1;
  return {text.substr(0, middle), header + text.substr(middle)};
}

TEST_F(PublicTraces, GetAdviceThatHoldsOrAWarning) {
  const struct {
    const char* file;
    std::vector<std::string> per{};
    const char* cost_column = "";
  } rows[] = {
      {"nasa_19950701.tsv", {"host"}},         {"nasa_19950701.tsv"},
      {"nasa_jul95_common.log", {"ip"}},       {"nasa_jul95_common.log"},
      {"elastic_apache_combined.log", {"ip"}}, {"elastic_apache_combined.log"},
      {"AzureLLMInferenceTrace_conv.csv"},     {"AzureLLMInferenceTrace_conv.csv", {}, "ContextTokens"},
      {"AzureLLMInferenceTrace_code.csv"},     {"AzureLLMInferenceTrace_code.csv", {}, "ContextTokens"}};
  const support::Scratch scratch;
  for (const auto& row : rows) {
    const auto source = [&](std::string_view text) {
      return Source{.trace = {.path = scratch.write("half", text), .cost_column = row.cost_column}};
    };
    const auto [first, second] = halves_of(folder / row.file);
    const Advice advice =
        advise({.source = source(first), .per = row.per, .budget = 0.01, .ipv6_prefix = 128});
    const auto refused_by = [&, rest = source(second)](const Fit& fit) {
      const std::string rules =
          fmt::format("limits: {{it: {{rate: {}{}}}}}\ngate: {{ipv6_prefix: 128}}",
                      rules::format_rate(fit.rate), row.per.empty() ? "" : ", per: " + row.per.front());
      const Tally tally = run(rules::parse({.text = rules}), {.policy = "it", .source = rest}).tally;
      return 100 * static_cast<double>(tally.refused) / static_cast<double>(tally.requests());
    };
    const double refused = refused_by(advice.rate->advised);
    const double halved = refused_by(advice.rate->halved);
    const bool warned = advice.rate->shift != Shift::none;
    fmt::print("{} {} {}: {} refuses {:.2f}%, halved {:.1f}%{}\n", row.file, fmt::join(row.per, ""),
               row.cost_column, rules::format_rate(advice.rate->advised.rate), refused, halved,
               std::array{"", ", unclear", ", heavier", ", lighter"}.at(
                   static_cast<std::size_t>(advice.rate->shift)));
    EXPECT_TRUE(warned || (refused > 0.25 && refused < 2 && halved > 10));
  }
}

}  // namespace
}  // namespace penstock::replay
