#include "store/redis/redis_board.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "store/redis/format.hpp"

namespace penstock::store {
namespace {

using algorithms::Micros;
using std::chrono::milliseconds;

constexpr std::string_view script_text =
#include "board.lua.inc"
    ;

struct Call {
  std::vector<std::string> keys;
  std::vector<std::string> arguments;
};

std::string digits(Instant time) { return std::to_string(time.time_since_epoch().count()); }
std::string digits(milliseconds time) { return std::to_string(time.count()); }

/// With `now`, the script uses that time in place of Redis's.
Call call_for(const Posting& posting, std::string_view prefix, Instant now) {
  const std::string stem = std::string{prefix} + ":1:{board}:";
  Call call{{stem + "records", stem + "feed"},
            {digits(now), std::to_string(posting.node), digits(posting.cursor), digits(Record::life),
             digits(Posting::roll_life), std::to_string(posting.records.size()),
             std::to_string(posting.notes.size())}};
  for (const Record& record : posting.records) {
    const std::string topic = std::string{record.topic.bytes()} + static_cast<char>(record.topic.tag);
    call.arguments.insert(call.arguments.end(), {topic, digits(record.version), record.text});
  }
  for (const Note& note : posting.notes) {
    note.topic.append_text(call.keys.emplace_back(stem + "notes:"));
    call.arguments.insert(call.arguments.end(), {note.text, digits(note.keep), note.read_others ? "1" : "0"});
  }
  for (const KeyId& roll : posting.rolls) roll.append_text(call.keys.emplace_back(stem + "roll:"));
  return call;
}

std::optional<News> news_in(redis::Reply reply) {
  if (reply.size() != 8 || reply[4].size() != reply[5].size()) return std::nullopt;
  const auto number = [](redis::Reply part) { return part.integer().value_or(0); };
  News news{Instant{Micros{number(reply[0])}}, Instant{Micros{number(reply[1])}}, number(reply[2]) == 1,
            number(reply[3]) == 1};
  for (std::size_t i = 0; i < reply[4].size(); ++i) {
    const std::string_view topic = reply[4][i].text();
    std::string_view value = reply[5][i].text();
    KeyId id;
    if (topic.size() != id.hash.size() + 1 || value.size() < instant_bytes) continue;
    topic.copy(id.hash.data(), id.hash.size());
    id.tag = static_cast<std::uint8_t>(topic.back());
    const Instant version = take_instant(value);
    news.records.push_back({id, version, std::string{value}});
  }
  for (std::size_t i = 0; i < reply[6].size(); ++i) {
    std::vector<std::string>& others = news.notes.emplace_back();
    for (std::size_t j = 0; j < reply[6][i].size(); ++j) others.emplace_back(reply[6][i][j].text());
  }
  for (std::size_t i = 0; i < reply[7].size(); ++i) news.rolls.push_back(number(reply[7][i]));
  return news;
}

}  // namespace

void RedisBoard::exchange(const Posting& posting, Callback done) {
  static const redis::Script script{script_text};
  const RedisStore::Settings& settings = store_.settings();
  const Call call = call_for(posting, settings.prefix, settings.clock ? settings.clock() : Instant{});
  redis::Arguments arguments;
  arguments.begin(call.keys.size());
  for (const std::string& key : call.keys) arguments.add(key);
  for (const std::string& argument : call.arguments) arguments.add(argument);
  client_.run(script, redis::slot_of(call.keys.front()), arguments,
              [this, done = std::move(done)](std::optional<redis::Reply> reply) {
                if (reply && reply->is_error())
                  store_.warn(
                      std::string{"warning: breakers and node counts are not shared. An ACL needs the "
                                  "commands and keys in docs/redis.md. Redis said: "}
                          .append(reply->text()));
                done(reply ? news_in(*reply) : std::nullopt);
              });
}

}  // namespace penstock::store
