#include "engine/orders/notice.hpp"

#include <fmt/core.h>

#include <utility>

#include "engine/chance.hpp"
#include "engine/fields.hpp"

namespace penstock::engine {

std::optional<Notice> Notice::of(const store::Pin& pin) {
  if (!pin.name.starts_with("notice ")) return std::nullopt;
  FieldReader in{pin.text};
  Notice notice{static_cast<Kind>(in.number(UINT8_MAX)), std::string{in.text()}};
  for (std::int64_t left = in.number(max_keys); left > 0; --left) notice.keys.push_back(in.key());
  notice.life = algorithms::Micros{in.number()};
  // The end is the one time that keeps its meaning when Redis's clock steps back.
  notice.given = pin.until - notice.life;
  return in.intact() ? std::optional{std::move(notice)} : std::nullopt;
}

store::Pin Notice::pin() const {
  FieldWriter out;
  out.number(static_cast<std::int64_t>(kind));
  out.text(rule);
  out.bits(keys.size());
  for (const rules::KeyId& key : keys) out.key(key);
  out.number(life.count());
  out.bits(Chance::draw());
  return {name(), given + life, std::move(out.bytes)};
}

std::string Notice::name() const {
  std::string text = fmt::format("notice {} {}", static_cast<int>(kind), rule);
  for (const rules::KeyId& key : keys) key.append_text(text += ' ');
  return text;
}

}  // namespace penstock::engine
