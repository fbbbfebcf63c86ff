#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::replay {

/// Splits the rows of a CSV file, quoted as in RFC 4180, and drops the spaces around each field.
class RowSplitter {
 public:
  enum class Result : std::uint8_t { complete, within_quotes, text_after_quotes };

  explicit RowSplitter(char separator) : separator_(separator) {}

  Result begin(std::string_view line);
  /// Goes on with the next line, after within_quotes.
  Result resume(std::string_view line);

  /// Those of a complete row. Valid as long as its line, and until the next begin().
  [[nodiscard]] std::span<const std::string_view> fields() const { return fields_; }
  [[nodiscard]] char separator() const { return separator_; }

 private:
  Result split_quoted(std::string_view line, bool within_quotes);
  bool take_quoted(std::string_view& line);
  void skip_blanks(std::string_view& line) const;

  char separator_;
  std::vector<std::string_view> fields_;
  std::string unquoted_;           ///< The fields of a row that has quotes, end to end.
  std::vector<std::size_t> ends_;  ///< Where each ends in unquoted_.
};

}  // namespace penstock::replay
