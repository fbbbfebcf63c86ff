#include "server/context.hpp"

#include <fmt/core.h>

namespace penstock::server {

std::function<void()> noting(engine::Engine& engine, store::Incident incident, std::string_view description) {
  return [&engine, incident, description] { engine.incidents().note(incident, [&] { return description; }); };
}

void Context::note_held_answers_full() const {
  engine.incidents().note(store::Incident::held_answers_full, [&] {
    return fmt::format("a request could not wait, as {} answers are held already; see --max-held",
                       settings.max_held);
  });
}

}  // namespace penstock::server
