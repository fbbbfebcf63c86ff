#include "replay/trace/json_log.hpp"

#include <simdjson.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "replay/trace/column_names.hpp"
#include "replay/trace/http_fields.hpp"
#include "replay/trace/line_reader.hpp"
#include "text/forwarded.hpp"
#include "text/scan.hpp"

namespace penstock::replay {
namespace {

namespace json = simdjson::ondemand;

static_assert(LineReader::padding >= simdjson::SIMDJSON_PADDING);

/// Objects nested deeper are passed over.
constexpr int max_depth = 4;
constexpr std::size_t max_remembered_fields = 256;
constexpr std::size_t max_name_bytes = 256;

/// nginx's `$request`, which holds both method and path.
constexpr std::string_view request_line = "request";

/// The fields that stand for `column` in the logs of nginx, Caddy, Traefik, Envoy and others, best first.
std::string_view usual_names(std::string_view column) {
  if (column == "time") return "timestamp msec ts start_time time_iso8601 time_local datetime date";
  if (column == "ip") {
    return "client_ip remote_addr remote_ip client_host request.client_ip request.remote_ip "
           "http_request.remote_ip downstream_remote_address x_forwarded_for";
  }
  if (column == "user") return "remote_user username client_username user_id";
  if (column == "method") return "request_method http_method http_request.request_method request";
  if (column == "path") return "request_uri request_path uri url http_request.request_url request";
  if (column == "status") return "status_code response_code response downstream_status http_request.status";
  return {};
}

/// A column that is asked for, and the best value for it in the current line.
class Slot {
 public:
  explicit Slot(std::string_view column) : column_(column), names_{folded(column)} {
    kind_ = kind_of(names_.front());
    for (std::string_view names = usual_names(names_.front()); !names.empty();) {
      names_.push_back(folded(take_until(names, ' ')));
    }
  }

  /// How well a field's name fits: the lower the better.
  [[nodiscard]] std::optional<std::size_t> rank(std::string_view field) const {
    if (field == column_) return 0;
    const auto found = std::ranges::find(names_, folded(field));
    return found == names_.end() ? std::nullopt : std::optional<std::size_t>{found - names_.begin() + 1};
  }

  void clear() {
    text_ = {};
    rank_ = std::numeric_limits<std::size_t>::max();
  }

  void offer(std::string_view text, std::size_t rank) {
    if (rank >= rank_ || text.empty() || text == "-") return;
    text_ = text;
    rank_ = rank;
  }

  std::string_view value() {
    if (text_.empty() || kind_ == Kind::plain) return text_;
    if (kind_ == Kind::ip) return client_address(text_);
    const bool from_request_line = rank_ > 0 && names_[rank_ - 1] == request_line;
    const RequestLine parts = from_request_line ? split_request_line(text_) : RequestLine{text_, text_};
    return kind_ == Kind::method ? parts.method : normalised_path(parts.target, storage_);
  }

 private:
  enum class Kind : std::uint8_t { plain, ip, method, path };

  static Kind kind_of(std::string_view column) {
    if (column == "ip") return Kind::ip;
    if (column == "method") return Kind::method;
    return column == "path" ? Kind::path : Kind::plain;
  }

  std::string column_;
  std::vector<std::string> names_;
  Kind kind_ = Kind::plain;
  std::string_view text_;
  std::size_t rank_ = 0;
  std::string storage_;
};

/// A number keeps its own digits, so that no time passes through a double.
bool read_scalar(json::value& value, json::json_type type, std::string_view& text) {
  if (type == json::json_type::string) return value.get_string().get(text) == simdjson::SUCCESS;
  if (type == json::json_type::number || type == json::json_type::boolean)
    text = trimmed(value.raw_json_token());
  return true;
}

class JsonLog final : public Format {
 public:
  explicit JsonLog(std::string_view time_column) { slots_.emplace_back(time_column); }

  bool select(std::string_view column) override {
    slots_.emplace_back(column);
    return true;
  }

  Problem read(std::string_view line, Row& row) override {
    for (Slot& slot : slots_) slot.clear();
    path_.clear();
    position_ = 0;
    json::document document;
    json::object object;
    if (parser_.iterate(line.data(), line.size(), line.size() + LineReader::padding).get(document) !=
            simdjson::SUCCESS ||
        document.get_object().get(object) != simdjson::SUCCESS || !read_object(object, 1) ||
        document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
      return "it is not one whole JSON object in UTF-8";
    }
    row.time = slots_.front().value();
    for (std::size_t i = 1; i < slots_.size(); ++i) row.values[i - 1] = slots_[i].value();
    return std::nullopt;
  }

  [[nodiscard]] std::string name() const override { return "JSON lines"; }

  [[nodiscard]] std::vector<std::string> columns() const override {
    std::vector<std::string> names(fields_.size());
    std::ranges::transform(fields_, names.begin(), &Field::name);
    return names;
  }

 private:
  struct Use {
    std::size_t slot;
    std::size_t rank;
  };
  struct Field {
    std::string name;
    std::vector<Use> uses;
  };

  bool read_object(json::object& object, int depth) {
    const std::size_t prefix = path_.size();
    for (auto entry : object) {
      std::string_view key;
      json::value value;
      auto type = json::json_type::null;
      if (entry.unescaped_key().get(key) != simdjson::SUCCESS ||
          entry.value().get(value) != simdjson::SUCCESS || value.type().get(type) != simdjson::SUCCESS) {
        return false;
      }
      if (key.size() > max_name_bytes) continue;
      if (depth > 1 || type == json::json_type::object) key = path_.append(key);
      if (!(type == json::json_type::object ? read_nested(value, depth) : read_field(key, value, type)))
        return false;
      path_.erase(prefix);
    }
    return true;
  }

  bool read_nested(json::value& value, int depth) {
    if (depth == max_depth) return true;
    path_ += '.';
    json::object object;
    return value.get_object().get(object) == simdjson::SUCCESS && read_object(object, depth + 1);
  }

  bool read_field(std::string_view name, json::value& value, json::json_type type) {
    const std::vector<Use>& uses = field_named(name).uses;
    std::string_view text;
    if (!uses.empty() && !read_scalar(value, type, text)) return false;
    for (const Use& use : uses) slots_[use.slot].offer(text, use.rank);
    return true;
  }

  /// Lines mostly repeat the same fields in the same order, so the first guess is usually right.
  const Field& field_named(std::string_view name) {
    if (position_ >= fields_.size() || fields_[position_].name != name) {
      position_ = std::ranges::find(fields_, name, &Field::name) - fields_.begin();
    }
    if (position_ == fields_.size()) {
      if (fields_.size() == max_remembered_fields) {
        fields_.pop_back();
        --position_;
      }
      Field& field = fields_.emplace_back(Field{std::string{name}, {}});
      for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
        if (const auto rank = slots_[slot].rank(name)) field.uses.push_back({slot, *rank});
      }
    }
    return fields_[position_++];
  }

  json::parser parser_;
  std::vector<Slot> slots_;  ///< The time, then the selected columns.
  std::vector<Field> fields_;
  std::size_t position_ = 0;
  std::string path_;  ///< The names of the objects being read, each followed by a dot.
};

}  // namespace

std::unique_ptr<Format> recognise_json_log(std::string_view line, std::string_view time_column) {
  if (!trimmed(line).starts_with('{')) return nullptr;
  return std::make_unique<JsonLog>(time_column.empty() ? "time" : time_column);
}

}  // namespace penstock::replay
