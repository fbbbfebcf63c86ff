#include "engine/stub.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "engine/fields.hpp"

namespace penstock::engine {
namespace {

constexpr std::int64_t format = 1;
constexpr std::size_t max_text_bytes = 1024;

/// The checksum comes first, which also keeps one ticket's text from resembling the next.
std::string sealed(std::string_view body) {
  boost::crc_32_type crc;
  crc.process_bytes(body.data(), body.size());
  FieldWriter out;
  out.bits(crc.checksum());
  out.text(body);
  return absl::WebSafeBase64Escape(out.bytes);
}

std::optional<rules::Name> name_in(const rules::Rulebook& book, std::string_view name) {
  const rules::Policy* policy = book.find(name);
  return policy != nullptr ? std::optional{policy->name} : std::nullopt;
}

}  // namespace

store::Plan Chore::plan(const rules::Rulebook& book) const {
  store::Plan made;
  made.reset(book, action);
  made.set_ticket(ticket);
  made.add_slot(rules::Limit::of_ticket(hold.probe), hold.key, hold.lease);
  return made;
}

std::string Stub::text() const {
  FieldWriter out;
  out.number(format);
  out.bits(id);
  out.text(retries_of.value_or(rules::Name{}).text);
  out.number(attempt);
  out.number(turn ? 1 : 0);
  if (turn) out.time(*turn);
  out.number(degraded ? 1 : 0);
  out.number(doubled ? 1 : 0);
  out.text(passage ? passage->breaker.text : "");
  if (passage) {
    out.key(passage->circuit);
    out.bits(passage->epoch);
    out.number(passage->probe ? 1 : 0);
  }
  out.bits(holds.size());
  for (const Hold& hold : holds) {
    out.key(hold.key);
    out.number(hold.lease.count());
    out.number(hold.probe ? 1 : 0);
  }
  // The rest is left out where it says nothing.
  if (lesson || std::ranges::any_of(holds, &Hold::shadow)) {
    for (const Hold& hold : holds) out.number(hold.shadow ? 1 : 0);
    if (lesson) lesson->write(out);
  }
  return sealed(out.bytes);
}

std::optional<Stub> Stub::parse(std::string_view text, const rules::Rulebook& book) {
  std::string bytes;
  if (text.size() > max_text_bytes || !absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes)) {
    return std::nullopt;
  }
  FieldReader envelope{bytes};
  envelope.bits();
  const std::string_view body = envelope.text();
  FieldReader in{body};
  if (sealed(body) != text || in.number() != format) return std::nullopt;

  Stub stub{.id = in.bits(), .retries_of = name_in(book, in.text())};
  stub.travelled.set();
  stub.attempt = in.number(algorithms::max_attempts);
  if (in.flag()) stub.turn = in.time();
  stub.degraded = in.flag();
  stub.doubled = in.flag();
  if (const std::string_view breaker = in.text(); !breaker.empty()) {
    const std::optional<rules::Name> name = name_in(book, breaker);
    const Passage passage{name.value_or(rules::Name{}), in.key(), in.bits(), in.flag()};
    if (name) stub.passage = passage;
  }
  for (std::int64_t left = in.number(store::max_claims); left > 0; --left) {
    stub.holds.push_back({in.key(), algorithms::Micros{in.number(algorithms::max_lease.count())}, in.flag()});
  }
  if (!in.at_end()) {
    for (Hold& hold : stub.holds) hold.shadow = in.flag();
  }
  if (!in.at_end()) stub.lesson = Lesson::read(in, book);
  if (!in.intact() || stub.attempt == 0) return std::nullopt;
  return stub;
}

}  // namespace penstock::engine
