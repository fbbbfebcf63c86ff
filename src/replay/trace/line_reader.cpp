#include "replay/trace/line_reader.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <penstock/errors.hpp>
#include <system_error>

#include "text/scan.hpp"

namespace penstock::replay {
namespace {

/// Small enough to be parsed while still in the processor's cache.
constexpr unsigned chunk_bytes = 128U << 10U;
constexpr std::size_t nowhere = std::string_view::npos;

std::string cause_of(int zlib_status) {
  if (zlib_status == Z_ERRNO) return std::generic_category().message(errno);
  return zlib_status == Z_BUF_ERROR ? "the gzip data is truncated" : "the gzip data is corrupt";
}

}  // namespace

LineReader::LineReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path), file_(nullptr, gzclose) {
  file_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"));
  if (!file_) throw Error(fmt::format("{}: {}", name_, cause_of(Z_ERRNO)));
  // zlib fills our buffer directly when a read is at least twice the size of its own.
  gzbuffer(file_.get(), chunk_bytes / 2);
  refill();
  // Excel's "CSV (Macintosh)" ends lines with a carriage return alone.
  if (unread_.find('\n') == nowhere && unread_.find('\r') != nowhere) line_end_ = '\r';
}

bool LineReader::advance() {
  if (within_line_) drop_rest_of_line();
  std::size_t end = unread_.find(line_end_);
  // The longest line may be followed by the first half of a CRLF.
  while (end == nowhere && unread_.size() <= max_line_bytes + 1 && refill()) end = unread_.find(line_end_);
  if (unread_.empty()) return false;

  within_line_ = end == nowhere;
  text_ = unread_.substr(0, end);
  unread_.remove_prefix(text_.size() + (within_line_ ? 0 : 1));
  if (text_.ends_with('\r')) text_.remove_suffix(1);
  // On any line, since files get concatenated.
  if (!too_long()) skip(text_, "\xEF\xBB\xBF");
  ++number_;
  return true;
}

void LineReader::drop_rest_of_line() {
  while (within_line_ && refill()) {
    within_line_ = unread_.find(line_end_) == nowhere;
    take_until(unread_, line_end_);
  }
}

bool LineReader::refill() {
  const std::size_t kept = unread_.size();
  if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
  if (buffer_.size() < kept + chunk_bytes + padding) buffer_.resize(kept + chunk_bytes + padding);
  const int count = gzread(file_.get(), buffer_.data() + kept, chunk_bytes);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status != Z_OK) throw Error(fmt::format("{}: {}", name_, cause_of(status)));
  unread_ = {buffer_.data(), kept + count};
  return count > 0;
}

}  // namespace penstock::replay
