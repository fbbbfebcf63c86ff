#include "queue/format.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include "engine/chance.hpp"
#include "engine/fields.hpp"
#include "engine/planner.hpp"

namespace penstock::queue {
namespace {

constexpr std::size_t id_bytes = 16;
/// These follow LAYOUT in script/records.lua. A record begins with its state and its cause, a byte each.
constexpr std::size_t attempts_offset = 2;
constexpr std::size_t size_offset = 5;
constexpr std::size_t print_offset = 31;
constexpr std::size_t record_bytes = 47;
constexpr std::int64_t max_status = 999;

std::int64_t number_in(std::string_view bytes) {
  std::int64_t number = 0;
  for (const char byte : bytes) number = number * 256 + static_cast<std::uint8_t>(byte);
  return number;
}

Answer read_answer(std::string_view bytes) {
  engine::FieldReader fields{bytes};
  JobResult result{.status = static_cast<int>(fields.number(max_status))};
  result.truncated = fields.flag();
  result.content_type = fields.text();
  result.body = fields.text();
  Answer answer{.error = std::string{fields.text()}};
  if (fields.intact() && result.status != 0) answer.result = std::move(result);
  return answer;
}

std::string_view words_for(Cause cause) {
  switch (cause) {
    case Cause::attempts:
      return "its attempts are spent";
    case Cause::rejected:
      return "it was rejected";
    case Cause::too_old:
      return "it waited longer than max_age";
    case Cause::lapsed:
      return "it was taken 10 times, and nothing was heard of it";
    default:
      return "it cannot be delivered";
  }
}

}  // namespace

Mark random_mark() {
  const std::uint64_t bits = engine::Chance::draw();
  Mark mark{};
  std::memcpy(mark.data(), &bits, mark.size());
  return mark;
}

Mark mark_of(std::string_view heading, std::string_view bytes) {
  Mark mark{};
  rules::KeyId::of(heading, bytes).bytes().copy(mark.data(), mark.size());
  return mark;
}

std::vector<std::string> keys_of(std::string_view prefix, std::string_view queue) {
  std::vector<std::string> keys;
  for (const char* part : {"totals", "records", "payloads", "waiting", "lines", "heads", "asleep", "windows",
                           "delayed", "leased", "done", "dead", "takers", "probe", "bell"}) {
    keys.push_back(fmt::format("{}:1:{{queue:{}}}:{}", prefix, queue, part));
  }
  return keys;
}

std::string make_id(std::string_view queue, std::string_view idempotency_key) {
  rules::KeyId hash;
  if (idempotency_key.empty()) {
    // Chance's draws could be told from one another, and an id is all it takes to read a result.
    static const std::string secret = [] {
      std::random_device device;
      return fmt::format("{} {} {} {}\n", device(), device(), device(), device());
    }();
    hash = rules::KeyId::of(secret, text_of(random_mark()));
  } else {
    hash = rules::KeyId::of(fmt::format("{}\njob\n", queue), idempotency_key);
  }
  std::string id;
  hash.append_text(id);
  return id;
}

bool is_id(std::string_view text) {
  const auto fits = [](char letter) { return absl::ascii_isalnum(letter) || letter == '-' || letter == '_'; };
  return text.size() == id_bytes && std::ranges::all_of(text, fits);
}

Mark print_of(std::string_view body, Attributes attributes, std::int64_t cost) {
  std::vector<std::pair<std::string_view, std::string_view>> sorted;
  for (const Attribute& attribute : attributes) sorted.emplace_back(attribute.name(), attribute.value());
  std::ranges::sort(sorted);
  engine::FieldWriter fields;
  fields.number(cost);
  fields.bits(sorted.size());
  for (const auto& [name, value] : sorted) {
    fields.text(name);
    fields.text(value);
  }
  return mark_of(fields.bytes, body);
}

std::string payload_of(std::string_view body, Attributes attributes, const SubmitOptions& options) {
  engine::FieldWriter fields;
  fields.number(options.cost);
  fields.text(options.content_type);
  fields.bits(attributes.size());
  for (const Attribute& attribute : attributes) {
    fields.text(attribute.name());
    fields.text(attribute.value());
  }
  fields.text(body);
  return std::move(fields.bytes);
}

bool read_payload(std::string_view payload, Job& job) {
  engine::FieldReader fields{payload};
  job.cost = fields.number(algorithms::max_count);
  job.content_type = fields.text();
  for (std::int64_t left = fields.number(engine::max_attributes); left > 0; --left) {
    const std::string_view name = fields.text();
    job.attributes.add({name, fields.text()});
  }
  job.body = fields.text();
  return fields.intact();
}

std::string text_of(const Answer& answer) {
  static const JobResult none{.status = 0};
  const JobResult& result = answer.result ? *answer.result : none;
  engine::FieldWriter fields;
  fields.number(std::clamp<std::int64_t>(result.status, 0, max_status));
  fields.number(result.truncated ? 1 : 0);
  fields.text(result.content_type);
  fields.text(result.body);
  fields.text(answer.error);
  return std::move(fields.bytes);
}

std::optional<Record> Record::read(std::string_view bytes) {
  if (bytes.size() < record_bytes) return std::nullopt;
  Answer answer = read_answer(bytes.substr(record_bytes));
  Record record{.status = {.attempts = number_in(bytes.substr(attempts_offset, 2)),
                           .result = std::move(answer.result),
                           .error = std::move(answer.error)},
                .size = number_in(bytes.substr(size_offset, 4))};
  bytes.copy(record.print.data(), record.print.size(), print_offset);

  JobStatus& status = record.status;
  if (bytes[0] == 'r') {
    status.state = JobState::running;
    ++status.attempts;
  } else if (bytes[0] == 'd') {
    status.state = JobState::done;
  } else if (bytes[0] == 'x') {
    status.state = JobState::dead;
    status.error = fmt::format("{}{}{}", words_for(static_cast<Cause>(bytes[1])),
                               status.error.empty() ? "" : ": ", status.error);
  }
  return record;
}

void append_number(std::string& out, std::int64_t number, std::size_t bytes) {
  while (bytes-- > 0) out += static_cast<char>(static_cast<std::uint64_t>(number) >> (8 * bytes));
}

}  // namespace penstock::queue
