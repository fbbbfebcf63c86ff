// CSV and TSV: a header, then a request in each row.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "replay/trace/format.hpp"
#include "replay/trace/line_reader.hpp"

namespace penstock::replay {

struct Header {
  char separator = ',';
  std::vector<std::string> names;
};

/// Splits `line` at whichever of comma, tab, semicolon and bar gives the most columns.
Header split_header(std::string_view line);

/// The table that the current line is the header of, if it names the time column. Otherwise null. An empty
/// `time_column` stands for `time` or `timestamp`. The table takes further lines from `lines` when a quoted
/// field holds a line break. It throws Error where a column's name or the end of a row is ambiguous.
std::unique_ptr<Format> recognise_table(LineReader& lines, std::string_view time_column);

}  // namespace penstock::replay
