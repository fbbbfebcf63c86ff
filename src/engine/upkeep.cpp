#include "engine/upkeep.hpp"

#include <utility>
#include <vector>

#include "engine/chance.hpp"
#include "engine/engine.hpp"
#include "engine/mailbag.hpp"
#include "store/outage/fallback.hpp"
#include "store/step.hpp"

namespace penstock::engine {
namespace {

constexpr std::size_t owed_in_a_round = 4096;

}  // namespace

Upkeep::Upkeep(Engine& engine) : engine_(engine) {
  Chance::reseed();
  node_ = Chance::draw();
}

void Upkeep::owe(const Chore& chore) {
  const std::scoped_lock lock{owed_mutex_};
  if (owed_.size() < max_owed) owed_.push_back(chore);
}

bool Upkeep::exchanging() const { return exchanging_ || engine_.orders().polling(); }

void Upkeep::begin_round(store::Lane& lane) {
  run_owed(lane);
  engine_.fallback()->tidy();
  lane.settle();
  engine_.orders().poll(&lane.board());
  if (exchanging_) return;
  engine_.breakers().begin_round();
  store::Posting of_adapters{.node = node_};
  const bool listens = engine_.adapters().post(of_adapters) || !engine_.rules().breakers().empty();
  const std::shared_ptr<Mailbag> bag =
      gather(lane, engine_.fallback()->census().due(engine_.clock().now(), store::Posting::max_entries),
             std::move(of_adapters));
  if (listens || !bag->all.records.empty() || !bag->all.notes.empty() || !bag->all.rolls.empty())
    exchange(lane, bag);
}

std::shared_ptr<Mailbag> Upkeep::gather(store::Lane& lane, std::vector<rules::KeyId> rolls,
                                        store::Posting of_adapters) {
  store::Posting posting{.node = node_, .cursor = cursor_, .rolls = std::move(rolls)};
  for (const Passage& passage : engine_.breakers().post(engine_.rules(), posting))
    ask_about_probes(lane, passage);
  return std::make_shared<Mailbag>(std::move(posting), std::move(of_adapters));
}

void Upkeep::exchange(store::Lane& lane, const std::shared_ptr<const Mailbag>& bag) {
  exchanging_ = true;
  const auto hear = [this, &lane, bag,
                     asked = engine_.clock().mark()](const std::optional<store::News>& news) {
    exchanging_ = false;
    if (news) {
      engine_.clock().correct(asked, news->now);
      cursor_ = news->cursor;
      engine_.fallback()->census().hear(bag->all.rolls, news->rolls);
    }
    engine_.breakers().hear(engine_.rules(), bag->of_breakers, bag->for_breakers(news));
    engine_.adapters().hear(bag->of_adapters, bag->for_adapters(news));
    if (news && (news->more || engine_.breakers().round_has_more())) exchange(lane, gather(lane, {}, {}));
  };
  lane.board().exchange(bag->all, hear);
}

/// No ticket has the number zero, so its release changes nothing, and is answered like any other.
void Upkeep::ask_about_probes(store::Lane& lane, const Passage& passage) {
  const Chore look{.hold = {.key = probe_key(passage.circuit, passage.epoch), .probe = true}};
  lane.send(look.plan(engine_.rules()), [this, passage](const Decision& answer) {
    const rules::Breaker* breaker = engine_.rules().breaker(passage.breaker);
    if (breaker == nullptr || answer.reason == Reason::unavailable) return;
    engine_.breakers().hear_of_probes(*breaker, passage, store::ended_probes(answer));
  });
}

void Upkeep::run_owed(store::Lane& lane) {
  // Those whose Redis is still away are answered at once, and go to the back.
  if (!lane.idle()) return;
  std::unique_lock lock{owed_mutex_};
  const auto end = owed_.begin() + static_cast<std::ptrdiff_t>(std::min(owed_.size(), owed_in_a_round));
  const std::vector<Chore> chores(owed_.begin(), end);
  owed_.erase(owed_.begin(), end);
  lock.unlock();

  // Running one twice does no harm.
  for (const Chore& chore : chores) {
    lane.send(chore.plan(engine_.rules()), [this, chore](const Decision& answer) {
      if (answer.reason == Reason::unavailable) owe(chore);
    });
  }
}

}  // namespace penstock::engine
