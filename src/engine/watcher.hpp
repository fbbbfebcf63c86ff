#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <penstock/options.hpp>
#include <string>
#include <thread>
#include <variant>

#include "rules/rulebook.hpp"

namespace penstock::engine {

/// Notices when the content of a rules file or folder changes. It reads again and again rather than asking
/// for events, which treats writing in place, renaming, swapping a link and network file systems alike.
class FileChanges {
 public:
  using Install = std::function<void(std::shared_ptr<const rules::Rulebook>)>;

  FileChanges(rules::Source current, Install install, Log log);

  /// Acts on new content once two polls in a row have seen it, since half a file can be valid rules.
  void poll();
  /// Acts on whatever the file holds now.
  void force();

 private:
  /// What is there, or why it could not be read.
  using Content = std::variant<rules::Source, std::string>;

  [[nodiscard]] Content read() const;
  void act_on(const Content& content);

  std::filesystem::path file_;
  bool merge_domains_;
  Install install_;
  Log log_;
  Content acted_on_;
  Content last_seen_;
};

/// Polls a rules file on a thread of its own.
class Watcher {
 public:
  explicit Watcher(FileChanges changes);
  void force();

 private:
  void run(const std::stop_token& stop);

  FileChanges changes_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool forced_ = false;
  std::jthread thread_;
};

}  // namespace penstock::engine
