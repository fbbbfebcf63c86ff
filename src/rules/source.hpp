// The text of rules, as it stands on disk. Each function throws RulesError.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace penstock::rules {

constexpr std::size_t max_file_bytes = std::size_t{8} << 20U;

/// Where rules were read from, and what was there. Empty for rules built in code.
struct Source {
  std::filesystem::path file{};
  std::string text{};
  /// If `file` is a folder: the files in it, in order of their paths from there.
  std::vector<Source> parts{};
  /// Whether several of those may add to one Envoy domain.
  bool merge_domains = false;

  friend bool operator==(const Source&, const Source&) = default;
};

/// Stops soon after max_file_bytes.
std::string read_file(const std::filesystem::path& file);
/// A file, or all files in and below a folder but hidden ones and editors' backups.
Source read_source(const std::filesystem::path& path, bool merge_domains = false);

}  // namespace penstock::rules
