// A log that nobody reads. tests/stacks/test_log.py has the server's own.
#include "engine/log_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "engine/engine.hpp"
#include "rules/load.hpp"

namespace penstock::tests {
namespace {

using engine::LogWriter;

std::string plain_line(LogLevel /*level*/, std::string_view text) { return fmt::format("{}\n", text); }

TEST(LogWriter, DropsWhatHasNoRoomAndSaysHowManyOnceItIsRead) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
  const auto writer = std::make_shared<LogWriter>(ends[1]);
  constexpr std::size_t lines = 3000;
  for (std::size_t i = 0; i < lines; ++i)
    writer->write(plain_line, LogLevel::info, std::string(998, '.') + '!');
  const std::uint64_t dropped = writer->dropped();
  EXPECT_GT(dropped, 1000);

  std::string log;
  const std::jthread closer{[&] {
    writer->flush_for_exit();
    ::close(ends[1]);
  }};
  std::array<char, 65536> block{};
  for (ssize_t size = 0; (size = ::read(ends[0], block.data(), block.size())) > 0;)
    log.append(block.data(), size);
  ::close(ends[0]);
  EXPECT_EQ(std::ranges::count(log, '!'), lines - dropped);

  std::uint64_t mentioned = 0;
  for (std::size_t at = 0; (at = log.find(" lines of this log were dropped", at + 1)) != std::string::npos;)
    mentioned += std::stoull(log.substr(log.rfind('\n', at) + 1, 20));
  EXPECT_EQ(mentioned, dropped);
}

[[noreturn]] void log_errors_and_exit(int count) {
  const engine::Engine engine{rules::parse({.text = "limits: {it: {rate: 1/s}}"}), {}};
  for (int i = 1; i <= count; ++i) engine.log()(LogLevel::error, fmt::format("error {}", i));
  std::exit(0);
}

[[noreturn]] void log_errors_to_an_unread_pipe_and_exit() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0 || ::dup2(ends[1], STDERR_FILENO) < 0) std::abort();
  ::alarm(60);
  log_errors_and_exit(10'000);
}

TEST(LogWriter, TheLibrarysDefaultLogIsFlushedAtExitAndBlocksNobody) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(log_errors_and_exit(1000), testing::ExitedWithCode(0), "penstock: error 1000\n");
  EXPECT_EXIT(log_errors_to_an_unread_pipe_and_exit(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace penstock::tests
