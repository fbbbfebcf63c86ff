#include "replay/trace/row_splitter.hpp"

#include "text/scan.hpp"

namespace penstock::replay {

RowSplitter::Result RowSplitter::begin(std::string_view line) {
  fields_.clear();
  if (line.find('"') != std::string_view::npos) {
    unquoted_.clear();
    ends_.clear();
    return split_quoted(line, false);
  }
  while (!line.empty()) {
    const std::string_view field = trimmed(take_until(line, separator_));
    fields_.emplace_back(field.data(), field.size());
  }
  return Result::complete;
}

RowSplitter::Result RowSplitter::resume(std::string_view line) {
  unquoted_ += '\n';
  return split_quoted(line, true);
}

RowSplitter::Result RowSplitter::split_quoted(std::string_view line, bool within_quotes) {
  do {
    if (!within_quotes) skip_blanks(line);
    if (within_quotes || skip(line, '"')) {
      if (!take_quoted(line)) return Result::within_quotes;
      skip_blanks(line);
      if (!line.empty() && !skip(line, separator_)) return Result::text_after_quotes;
    } else {
      unquoted_ += take_until(line, separator_);
    }
    ends_.push_back(unquoted_.size());
    within_quotes = false;
  } while (!line.empty());

  for (std::size_t start = 0; const std::size_t end : ends_) {
    fields_.push_back(trimmed(std::string_view{unquoted_}.substr(start, end - start)));
    start = end;
  }
  return Result::complete;
}

/// False if the line ends before the closing quote.
bool RowSplitter::take_quoted(std::string_view& line) {
  while (true) {
    const bool closes = line.find('"') != std::string_view::npos;
    unquoted_ += take_until(line, '"');
    if (!closes || !skip(line, '"')) return closes;
    unquoted_ += '"';
  }
}

void RowSplitter::skip_blanks(std::string_view& line) const {
  while (!line.empty() && is_blank(line.front()) && line.front() != separator_) line.remove_prefix(1);
}

}  // namespace penstock::replay
