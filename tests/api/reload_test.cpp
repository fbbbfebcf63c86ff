#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <penstock/penstock.hpp>

#include "engine/watcher.hpp"
#include "rules/load.hpp"
#include "support/process.hpp"

namespace penstock {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

std::string rules_with(int count) { return fmt::format("limits: {{it: {{rate: {}/h}}}}", count); }

class RulesFile : public testing::Test {
 protected:
  void poll_twice() {
    changes.poll();
    changes.poll();
  }

  support::Scratch scratch;
  std::string file = scratch.write("rules.yaml", rules_with(1));
  std::vector<std::int64_t> installed;
  std::vector<std::string> errors;
  engine::FileChanges changes{
      rules::load(file)->source(),
      [this](const auto& book) { installed.push_back(book->limits().at(0).rule.rate.count); },
      [this](LogLevel level, std::string_view message) {
        if (level == LogLevel::error) errors.emplace_back(message);
      }};
};

TEST_F(RulesFile, IsReloadedAfterAWriteARenameAndALinkSwap) {
  poll_twice();
  scratch.write("rules.yaml", rules_with(2));
  poll_twice();
  fs::rename(scratch.write("rules.yaml~", rules_with(3)), file);
  poll_twice();

  // As Kubernetes mounts a ConfigMap: the file is a link through a link to a directory.
  fs::remove(file);
  fs::create_symlink("..data/rules.yaml", file);
  for (const int count : {4, 5}) {
    const std::string version = fmt::format("v{}", count);
    fs::create_directory(scratch.path() / version);
    scratch.write(version + "/rules.yaml", rules_with(count));
    fs::create_symlink(version, scratch.path() / "..new");
    fs::rename(scratch.path() / "..new", scratch.path() / "..data");
    poll_twice();
  }
  EXPECT_THAT(installed, ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(errors, ElementsAre());
}

TEST_F(RulesFile, CaughtHalfWrittenIsNotLoaded) {
  scratch.write("rules.yaml", rules_with(2));
  changes.poll();
  scratch.write("rules.yaml", rules_with(3));
  poll_twice();
  EXPECT_THAT(installed, ElementsAre(3));
}

TEST_F(RulesFile, BrokenOrMissingLeavesTheOldRulesAndSaysSoOnce) {
  scratch.write("rules.yaml", "limits:\n  it: {rate: fast}");
  poll_twice();
  poll_twice();
  fs::remove(file);
  poll_twice();
  EXPECT_THAT(installed, ElementsAre());
  EXPECT_THAT(errors, ElementsAre(HasSubstr("the old rules stay in force: " + file + ":2: "),
                                  HasSubstr("No such file")));
}

TEST(RulesFolder, IsReloadedWhenAnyOfItsFilesChanges) {
  const support::Scratch folder;
  const auto with_key = [](const char* key) {
    return fmt::format("{{domain: d, descriptors: [{{key: {}}}]}}", key);
  };
  folder.write("a.yaml", with_key("a"));
  std::vector<std::size_t> keys;
  engine::FileChanges changes{
      rules::parse(rules::read_source(folder.path(), true))->source(),
      [&](const auto& book) { keys.push_back(book->domains().at("d").children().size()); },
      [](LogLevel /*level*/, std::string_view /*message*/) {}};
  const auto poll_twice = [&] {
    changes.poll();
    changes.poll();
  };

  fs::create_directory(folder.path() / "..data");
  for (const char* passed_over : {"..data/b.yaml", ".a.yaml.swp", "a.yaml~"})
    folder.write(passed_over, with_key("b"));
  poll_twice();
  fs::create_symlink("..data/b.yaml", folder.path() / "b.yaml");
  poll_twice();
  folder.write("..data/b.yaml", with_key("a"));  // Now defined twice.
  poll_twice();
  fs::remove(folder.path() / "a.yaml");
  poll_twice();
  EXPECT_THAT(keys, ElementsAre(2, 1));
}

TEST_F(RulesFile, IsWatchedByAnEngineThatLoadedIt) {
  const Engine engine{Rules::load(file)};
  const Policy it = engine.policy("it");
  scratch.write("rules.yaml", rules_with(7));
  EXPECT_TRUE(support::eventually([&] { return it.check({}, {.cost = 0}).limit == 7; }));
}

TEST(Reload, AnOldFallbackLastsOnlyAsLongAsTheDecisionsThatHaveIt) {
  const auto rules = [](int fallback) {
    return Rules::parse(fmt::format("breakers: {{it: {{fallback: {}}}}}", fallback));
  };
  Engine engine{rules(1)};
  const Policy it = engine.policy("it");
  it.check().ticket.report(Report::throttled(std::chrono::hours{1}));
  Decision old = it.check();
  engine.reload(rules(2));
  EXPECT_EQ(it.check().fallback, "2");
  EXPECT_EQ(old.fallback, "1");

  const std::weak_ptr<const std::string> text = old.fallback_owner.text;
  old = {};
  EXPECT_TRUE(text.expired());
}

}  // namespace
}  // namespace penstock
