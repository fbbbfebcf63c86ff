#include "redis/slots.hpp"

#include <gtest/gtest.h>

namespace penstock::redis {
namespace {

const Address sender{"sender", 1};

TEST(Slots, AKeysSlotIsThatOfItsFirstTag) {
  const std::pair<const char*, Slot> rows[] = {
      {"123456789", 12739}, {"foo", 12182}, {"{foo}x", 12182}, {"a{}{foo}", 700}, {"{{foo}}", 13308},
  };
  for (const auto& [key, slot] : rows) EXPECT_EQ(slot_of(key), slot) << key;
}

TEST(Slots, OnlyARedirectThatBeginsAnErrorIsFollowed) {
  const std::pair<const char*, const char*> rows[] = {
      {"-MOVED 3 10.0.0.1:7000", "moved 10.0.0.1:7000"},
      {"-ASK 3 node.example:7000", "ask node.example:7000"},
      {"-MOVED 3 fd00::1:7000", "moved [fd00::1]:7000"},
      {"-MOVED 3 :7000", "moved sender:7000"},
      {"-MOVED 3 ?:7000", ""},
      {"-MOVED 3 /run/other.sock:0", ""},
      {"-MOVED 3", ""},
      {"-ERR Error running script (call to f_1): @user_script:1: -MOVED 3 10.0.0.1:7000", ""},
      {"+MOVED 3 10.0.0.1:7000", ""},
  };
  for (const auto& [line, expected] : rows) {
    ReplyReader reader;
    reader.feed(std::string{line} + "\r\n");
    const std::optional<Redirect> redirect = read_redirect(reader.next().value(), sender);
    const std::string kind = redirect && redirect->lasting ? "moved " : "ask ";
    EXPECT_EQ(redirect ? kind + redirect->to.text() : "", expected) << line;
  }
}

TEST(Slots, AMapIsReadWithoutItsImpossibleRows) {
  ReplyReader reader;
  reader.feed(
      "*4\r\n"
      "*5\r\n:0\r\n:99\r\n*2\r\n$-1\r\n:7000\r\n*2\r\n+?\r\n:7001\r\n*3\r\n+b\r\n:7002\r\n+id\r\n"
      "*3\r\n:100\r\n:16384\r\n*2\r\n+a\r\n:7000\r\n"
      "*3\r\n:200\r\n:100\r\n*2\r\n+a\r\n:7000\r\n"
      "*2\r\n:100\r\n:200\r\n");
  const std::vector<SlotRange> ranges = read_slot_ranges(reader.next().value(), sender);
  ASSERT_EQ(ranges.size(), 1U);
  EXPECT_EQ(ranges[0].last, 99);
  EXPECT_EQ(ranges[0].primary.text(), "sender:7000");
  EXPECT_EQ(ranges[0].replicas, (std::vector<Address>{{"b", 7002}}));
}

}  // namespace
}  // namespace penstock::redis
