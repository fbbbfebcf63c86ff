#include "rules/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <penstock/errors.hpp>
#include <system_error>

namespace penstock::rules {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_folder_entries = 4096;

/// Kubernetes keeps a second copy of each file in a hidden folder.
bool is_passed_over(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name.ends_with('~');
}

std::vector<Source> read_folder(const fs::path& folder) {
  std::vector<Source> parts;
  std::size_t entries = 0;
  std::size_t bytes = 0;
  for (fs::recursive_directory_iterator entry{folder, fs::directory_options::follow_directory_symlink};
       entry != fs::recursive_directory_iterator{}; ++entry) {
    if (++entries > max_folder_entries) throw RulesError(folder.string() + ": it has over 4096 entries");
    if (is_passed_over(entry->path())) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      bytes += parts.emplace_back(Source{entry->path().lexically_relative(folder), read_file(entry->path())})
                   .text.size();
      if (bytes > max_file_bytes) throw RulesError(folder.string() + ": the rules are larger than 8 MiB");
    }
  }
  if (parts.empty()) throw RulesError(folder.string() + ": the folder holds no rules");
  std::ranges::sort(parts, {}, [](const Source& part) -> const std::string& { return part.file.native(); });
  return parts;
}

}  // namespace

std::string read_file(const fs::path& file) {
  std::ifstream stream{file, std::ios::binary};
  std::string text;
  std::array<char, 16384> block{};
  while (stream && text.size() <= max_file_bytes) {
    stream.read(block.data(), block.size());
    text.append(block.data(), stream.gcount());
  }
  if (!stream && !stream.eof()) {
    throw RulesError(fmt::format("{}: {}", file.string(), std::generic_category().message(errno)));
  }
  return text;
}

Source read_source(const fs::path& path, bool merge_domains) {
  if (std::error_code unknown; !is_directory(path, unknown))
    return {path, read_file(path), {}, merge_domains};
  try {
    return {path, {}, read_folder(path), merge_domains};
  } catch (const fs::filesystem_error& error) {
    throw RulesError(fmt::format("{}: {}", path.string(), error.code().message()));
  }
}

}  // namespace penstock::rules
