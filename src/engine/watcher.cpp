#include "engine/watcher.hpp"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "rules/load.hpp"

namespace penstock::engine {
namespace {

constexpr std::chrono::milliseconds poll_interval{400};

}  // namespace

FileChanges::FileChanges(rules::Source current, Install install, Log log)
    : file_(current.file),
      merge_domains_(current.merge_domains),
      install_(std::move(install)),
      log_(std::move(log)),
      acted_on_{std::move(current)},
      last_seen_(acted_on_) {}

void FileChanges::poll() {
  Content content = read();
  if (content == last_seen_ && content != acted_on_) act_on(content);
  last_seen_ = std::move(content);
}

void FileChanges::force() { act_on(last_seen_ = read()); }

FileChanges::Content FileChanges::read() const {
  try {
    return rules::read_source(file_, merge_domains_);
  } catch (const RulesError& error) {
    return std::string{error.what()};
  }
}

void FileChanges::act_on(const Content& content) {
  acted_on_ = content;
  try {
    if (const auto* trouble = std::get_if<std::string>(&content)) throw RulesError(*trouble);
    install_(rules::parse(std::get<rules::Source>(content)));
    log_(LogLevel::info, fmt::format("reloaded the rules from {}", file_.string()));
  } catch (const RulesError& error) {
    log_(LogLevel::error, fmt::format("the old rules stay in force: {}", error.what()));
  }
}

Watcher::Watcher(FileChanges changes)
    : changes_(std::move(changes)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watcher::force() {
  const std::scoped_lock lock{mutex_};
  forced_ = true;
  woken_.notify_one();
}

void Watcher::run(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock{mutex_};
    const bool forced = woken_.wait_for(lock, stop, poll_interval, [this] { return forced_; });
    forced_ = false;
    lock.unlock();
    if (stop.stop_requested()) return;
    if (forced) {
      changes_.force();
    } else {
      changes_.poll();
    }
  }
}

}  // namespace penstock::engine
