#include "store/redis/redis_board.hpp"

#include <algorithm>
#include <array>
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
constexpr std::string_view pins_script_text =
#include "pins.lua.inc"
    ;

struct Call {
  std::vector<std::string> keys;
  std::vector<std::string> arguments;
};

std::string stem_of(std::string_view prefix) { return std::string{prefix} + ":1:{board}:"; }
std::string digits(Instant time) { return std::to_string(time.time_since_epoch().count()); }
std::string digits(milliseconds time) { return std::to_string(time.count()); }

/// With `now`, the script uses that time in place of Redis's.
Call call_for(const Posting& posting, std::string_view prefix, Instant now) {
  const std::string stem = stem_of(prefix);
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

/// Redis's releases word it in different ways.
bool is_forbidden(redis::Reply reply) {
  constexpr std::array signs{"NOPERM", "ACL failure", "The user executing the script can't"};
  return reply.is_error() && std::ranges::any_of(signs, [&](const char* sign) {
           return reply.text().find(sign) != std::string_view::npos;
         });
}

std::optional<Pins> pins_in(redis::Reply reply) {
  if (is_forbidden(reply)) return Pins{Pins::Outcome::forbidden};
  if (reply.size() != 6) return std::nullopt;
  const auto number = [&](std::size_t index) { return Micros{reply[index].integer().value_or(0)}; };
  Pins pins{static_cast<Pins::Outcome>(number(0).count()), Instant{number(1)}, number(2), Instant{number(3)},
            Instant{number(4)}};
  const redis::Reply page = reply[5];
  for (std::size_t i = 0; i + 1 < page.size(); i += 2) {
    Pin& pin = pins.page.emplace_back(Pin{std::string{page[i].text()}});
    std::string_view value = page[i + 1].text();
    if (value.size() <= instant_bytes) continue;
    pin.until = take_instant(value);
    pin.text = value;
  }
  return pins;
}

/// The epoch has the script use Redis's time.
Instant time_to_use(const RedisStore::Settings& settings) {
  return settings.clock ? settings.clock() : Instant{};
}

}  // namespace

void RedisBoard::exchange(const Posting& posting, Callback done) {
  static const redis::Script script{script_text};
  const Call call = call_for(posting, store_.settings().prefix, time_to_use(store_.settings()));
  run(script, call.keys, call.arguments, [done = std::move(done)](std::optional<redis::Reply> reply) {
    done(reply ? news_in(*reply) : std::nullopt);
  });
}

void RedisBoard::pin(const Pinning& pinning, std::function<void(std::optional<Pins>)> done) {
  static const redis::Script script{pins_script_text};
  std::vector<std::string> words{digits(time_to_use(store_.settings())),
                                 std::to_string(static_cast<int>(pinning.intent)),
                                 digits(pinning.expected_now),
                                 digits(pinning.cursor.known),
                                 digits(pinning.cursor.read),
                                 digits(pinning.cursor.began),
                                 std::to_string(pinning.most_of_a_kind),
                                 std::to_string(Pin::max_in_a_page),
                                 pinning.first_page ? "1" : "0",
                                 pinning.last_page ? "1" : "0"};
  for (const Pin& pin : pinning.pins) words.insert(words.end(), {pin.name, digits(pin.until), pin.text});
  const std::string key = stem_of(store_.settings().prefix) + "pins";
  run(script, {key, key + ":feed", key + ":ends", key + ":state"}, words,
      [done = std::move(done)](std::optional<redis::Reply> reply) {
        done(reply ? pins_in(*reply) : std::nullopt);
      });
}

void RedisBoard::run(const redis::Script& script, const std::vector<std::string>& keys,
                     const std::vector<std::string>& words, redis::ReplyHandler handler) {
  redis::Arguments arguments;
  arguments.begin(keys.size());
  for (const std::string& key : keys) arguments.add(key);
  for (const std::string& word : words) arguments.add(word);
  client_.run(script, redis::slot_of(keys.front()), arguments,
              [this, handler = std::move(handler)](std::optional<redis::Reply> reply) {
                if (reply && is_forbidden(*reply))
                  store_.warn(
                      std::string{"warning: breakers and node counts are not shared, nor are orders. An "
                                  "ACL needs the commands and keys in docs/redis.md. Redis said: "}
                          .append(reply->text()));
                handler(reply);
              });
}

}  // namespace penstock::store
