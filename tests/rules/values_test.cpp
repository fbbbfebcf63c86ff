#include <gtest/gtest.h>

#include <penstock/errors.hpp>

#include "rules/matcher.hpp"
#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::rules {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;

TEST(Quantities, RatesInTheirUsualSpellings) {
  const std::pair<const char*, Rate> rows[] = {
      {"5/s", {5, 1s}},          {"100/min", {100, 1min}},   {"10/30s", {10, 30s}},
      {"1/day", {1, 24h}},       {"0/s", {0, 1s}},           {" 5 / Second ", {5, 1s}},
      {"7/2 hours", {7, 2h}},    {"1_000/ms", {1000, 1ms}},  {"3/1.5m", {3, 90s}},
      {"3/1h30min", {3, 90min}}, {"2/1.001ms", {2, 1001us}}, {"Unlimited", Rate::unlimited()},
  };
  for (const auto& [text, rate] : rows) {
    EXPECT_EQ(parse_rate(text), rate) << text;
    EXPECT_EQ(parse_rate(format_rate(rate)), rate) << text;
  }
}

TEST(Quantities, WhatIsNoRateIsRefused) {
  for (const char* text : {"", "5", "5/", "/s", "-1/s", "0.5/s", "1,000/s", "1e3/s", "5/month", "5/30",
                           "5/s/s", "5/-1s", "5/1..5s", "5/0.0001ms"}) {
    EXPECT_THROW(parse_rate(text), Error) << text;
  }
}

TEST(Quantities, OffsetsFromUtc) {
  EXPECT_EQ(parse_utc_offset("+08:00"), 8h);
  EXPECT_EQ(parse_utc_offset("-0330"), -210min);
  EXPECT_EQ(parse_utc_offset("+5"), 5h);
  for (const char* text : {"8", "+8:5", "+08:60", "+", "+-8", "UTC", "+800"}) {
    EXPECT_THROW(parse_utc_offset(text), Error) << text;
  }
}

TEST(Quantities, CostsArePlainDigitsUpToTheBound) {
  EXPECT_EQ(parse_cost("0"), 0);
  EXPECT_EQ(parse_cost("1000000000000"), 1'000'000'000'000);
  for (const char* text : {"", "1000000000001", "-1", "+1", "1.0", " 1", "1x", "99999999999999999999999"}) {
    EXPECT_EQ(parse_cost(text), std::nullopt) << text;
  }
}

TEST(Matcher, MatchesValuesGlobsAndRanges) {
  const struct {
    std::vector<std::string> any_of;
    std::string_view value;
    bool matches;
  } rows[] = {
      {{"free", "trial"}, "trial", true},
      {{"free"}, "Free", false},
      {{"/api/*"}, "/api/", true},
      {{"/api/*"}, "/api", false},
      {{"*a*b?"}, "xaxbabz", true},
      {{"*a*b?"}, "xaxbab", false},
      {{"1.2/3"}, "1.2/3", true},
      {{"10.0.0.0/8"}, "10.255.255.255", true},
      {{"10.0.0.0/8"}, "11.0.0.0", false},
      {{"10.0.0.0/8"}, "9.255.255.255", false},
      {{"10.0.0.0/8"}, "::ffff:10.1.2.3", true},
      {{"10.0.0.0/8"}, "10.1.2.3\0x"sv, false},
      {{"10.0.0.0/8", "10.1.0.0/16", "192.0.2.128/25"}, "10.2.0.0", true},
      {{"10.0.0.0/8", "192.0.2.128/25"}, "192.0.2.127", false},
      {{"0.0.0.0/0"}, "2001:db8::1", false},
      {{"2001:db8::/32"}, "2001:DB8:0:0::1", true},
      {{"10.0.0.0/8"}, "10.0.0.1:443", true},
      {{"2001:db8::/32"}, "[2001:db8::1]:443", true},
      {{"::1"}, "0:0:0:0:0:0:0:1", true},
  };
  for (const auto& row : rows) {
    EXPECT_EQ(Matcher({"a", row.any_of}).matches(row.value), row.matches)
        << row.any_of[0] << " " << row.value;
  }
}

TEST(Text, QuotedTextCannotSteerATerminalOrRunOn) {
  EXPECT_EQ(quote("a\x1b[2J\n\"é\xff"), R"("a\x1b[2J\n\"é\xff")");
  EXPECT_EQ(quote(std::string(500, 'x')), '"' + std::string(80, 'x') + "\"...");
}

}  // namespace
}  // namespace penstock::rules
