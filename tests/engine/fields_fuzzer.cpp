// Tickets, and what other nodes put on the board.
#include <absl/strings/escaping.h>

#include <boost/crc.hpp>
#include <cstdlib>

#include "engine/adapt/adapter.hpp"
#include "engine/breakers/change.hpp"
#include "engine/breakers/circuit.hpp"
#include "engine/breakers/format.hpp"
#include "engine/fields.hpp"
#include "engine/stub.hpp"
#include "rules/load.hpp"

namespace {

/// Has a limit take the bytes as its fleet's record and as notes, and go on from there.
void adapt_to(const std::string& bytes) {
  using namespace penstock;
  using namespace std::chrono_literals;
  static const auto book = rules::parse({.text = R"(
limits:
  rate: {rate: 9/s, adapt: [{signal: latency}, {signal: db, target: 70%, min: 1/s, max: 99/s}]}
  slots: {concurrency: 9, adapt: [{signal: latency}, {signal: db, steps: [{below: 5%, concurrency: 9}, {concurrency: 0}]}]}
)"});
  for (const rules::Limit& limit : book->limits()) {
    engine::Adapter adapter{limit, 1};
    Instant now{1s};
    adapter.hear_record({.version = now, .text = bytes}, now);
    adapter.hear_record({.version = now, .text = engine::Ruling{1, {}}.text()}, now);
    for (const std::string& note : {engine::Testimony{9}.text(), bytes, engine::Testimony{9}.text(), bytes}) {
      adapter.hear_notes({&note, 1}, {}, now += 5s);
      adapter.refresh();
      if (limit.resized(adapter.size()).size() < 0) std::abort();
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace penstock;
  static const auto book = rules::parse({.text = "breakers: {b: {ramp: 1day, adapt: {min: 1%, max: 90%}}}"});
  const std::string bytes{reinterpret_cast<const char*>(data), size};

  // With a right checksum, or nothing would get past it.
  boost::crc_32_type crc;
  crc.process_bytes(data, size);
  engine::FieldWriter envelope;
  envelope.bits(crc.checksum());
  envelope.text(bytes);
  for (const std::string& text : {bytes, absl::WebSafeBase64Escape(envelope.bytes)}) {
    const std::optional<engine::Stub> stub = engine::Stub::parse(text, *book);
    if (stub && engine::Stub::parse(stub->text(), *book).value().holds != stub->holds) std::abort();
  }

  const Instant now{std::chrono::seconds{1}};
  const engine::Circuit::Context context{book->breakers().front().settings, now, true};
  engine::Circuit circuit;
  if (const auto shared = engine::SharedState::parse(bytes)) {
    if (engine::SharedState::parse(shared->text()).value().state != shared->state) std::abort();
    engine::reason_for(shared->state, shared->state.phase(now));
    circuit.adopt(shared->state, now, now);
  }
  circuit.hear_of_probes(context, circuit.admit(context, false).epoch, {5, 5});
  circuit.count(context, circuit.state().epoch, true);
  store::Posting posting;
  circuit.post(context, {}, book->breakers().front(), posting);
  circuit.judge(context, std::array{bytes, bytes});
  adapt_to(bytes);
  return 0;
}
