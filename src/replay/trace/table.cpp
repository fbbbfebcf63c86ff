#include "replay/trace/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <penstock/errors.hpp>
#include <utility>

#include "replay/trace/column_names.hpp"
#include "replay/trace/row_splitter.hpp"
#include "text/quote.hpp"

namespace penstock::replay {
namespace {

constexpr std::size_t no_column = std::string_view::npos;

/// An exact name is preferred to one that differs in case or punctuation.
std::size_t find_column(const Header& header, std::string_view name, const LineReader& lines) {
  const bool exact = std::ranges::find(header.names, name) != header.names.end();
  const std::string plain = folded(name);
  std::size_t found = no_column;
  for (std::size_t i = 0; i < header.names.size(); ++i) {
    if (exact ? header.names[i] != name : folded(header.names[i]) != plain) continue;
    if (found != no_column) {
      throw Error(fmt::format("{}:{}: columns {} and {} are both named {}; rename one", lines.name(),
                              lines.number(), found + 1, i + 1, quote(name)));
    }
    found = i;
  }
  return found;
}

class Table final : public Format {
 public:
  Table(LineReader& lines, Header header, std::size_t time_column)
      : lines_(lines),
        header_line_(lines.number()),
        header_(std::move(header)),
        splitter_(header_.separator),
        time_column_(time_column) {}

  bool select(std::string_view column) override {
    selected_.push_back(find_column(header_, column, lines_));
    return selected_.back() != no_column;
  }

  Problem read(std::string_view line, Row& row) override {
    const RowSplitter::Result result = splitter_.begin(line);
    if (result == RowSplitter::Result::text_after_quotes) return "text follows a field's closing quote";
    if (result == RowSplitter::Result::within_quotes) read_to_closing_quote();

    const std::span<const std::string_view> fields = splitter_.fields();
    // An unquoted separator within a value has moved the columns after it.
    for (std::size_t i = header_.names.size(); i < fields.size(); ++i) {
      if (!fields[i].empty()) return "it has more fields than the header";
    }
    const auto field = [&](std::size_t i) { return i < fields.size() ? fields[i] : std::string_view{}; };
    row.time = field(time_column_);
    std::ranges::transform(selected_, row.values.begin(), field);
    return std::nullopt;
  }

  [[nodiscard]] std::string name() const override {
    const std::string kind = header_.separator == '\t' ? "TSV" : "CSV";
    return header_line_ == 1 ? kind : fmt::format("{} with its header on line {}", kind, header_line_);
  }

  [[nodiscard]] std::vector<std::string> columns() const override { return header_.names; }

  /// Spreadsheets separate with semicolons in the countries where the comma begins a fraction.
  [[nodiscard]] Comma comma() const override {
    return header_.separator == ';' ? Comma::fraction : Comma::thousands;
  }

 private:
  /// A stray quote has swallowed rows by the time it is found out, so it cannot be skipped as one bad line.
  void read_to_closing_quote() {
    const std::int64_t first_line = lines_.number();
    std::size_t bytes = lines_.text().size();
    auto result = RowSplitter::Result::within_quotes;
    while (result == RowSplitter::Result::within_quotes && lines_.advance()) {
      bytes += lines_.text().size() + 1;
      if (bytes > max_line_bytes) break;
      result = splitter_.resume(lines_.text());
    }
    if (result != RowSplitter::Result::complete) {
      throw Error(fmt::format(R"({}:{}: a quote opens here and does not close at the end of a field within )"
                              R"(1 MiB; a quote inside a quoted field is written "")",
                              lines_.name(), first_line));
    }
  }

  LineReader& lines_;
  std::int64_t header_line_;
  Header header_;
  RowSplitter splitter_;
  std::size_t time_column_;
  std::vector<std::size_t> selected_;
};

}  // namespace

Header split_header(std::string_view line) {
  Header header;
  for (const char separator : {',', '\t', ';', '|'}) {
    RowSplitter splitter{separator};
    if (splitter.begin(line) != RowSplitter::Result::complete) continue;
    const std::span<const std::string_view> names = splitter.fields();
    // Of a header such as `time;`, the only column is the same without its separator.
    const bool ends_only_column = names.size() == 1 && line.ends_with(separator);
    if (names.size() > header.names.size() || (ends_only_column && header.names.size() == 1)) {
      header = {separator, {names.begin(), names.end()}};
    }
  }
  return header;
}

std::unique_ptr<Format> recognise_table(LineReader& lines, std::string_view time_column) {
  Header header = split_header(lines.text());
  std::size_t time = find_column(header, time_column.empty() ? "time" : time_column, lines);
  if (time_column.empty()) {
    const std::size_t timestamp = find_column(header, "timestamp", lines);
    if (time != no_column && timestamp != no_column) {
      throw Error(fmt::format("{}:{}: both {} and {} could be the time; choose one with --time", lines.name(),
                              lines.number(), quote(header.names[time]), quote(header.names[timestamp])));
    }
    time = std::min(time, timestamp);
  }
  if (time == no_column) return nullptr;
  return std::make_unique<Table>(lines, std::move(header), time);
}

}  // namespace penstock::replay
