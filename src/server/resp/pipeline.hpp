// penstock's commands: words to the engine and its answers back, without I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/answers.hpp"
#include "server/resp/handshake.hpp"

namespace penstock::server::resp {

/// Commands that have started, and their replies in order: start some, wait until they are decided, finish.
class Pipeline {
 public:
  Pipeline(Context& context, const Handshake& handshake, std::function<void()> on_decided)
      : context_(context), handshake_(handshake), answers_(context, std::move(on_decided)) {}

  /// False if it is not one of the commands that go to the engine.
  [[nodiscard]] bool start(Words words);
  /// For the reply to any other command.
  std::string& text() { return text_; }
  Writer reply() { return {text_, handshake_.version()}; }

  [[nodiscard]] bool full() const;
  [[nodiscard]] bool decided() const { return answers_.decided(); }
  /// Appends the replies. False if it stopped because `out` is full; it must then be called again before any
  /// command is started.
  [[nodiscard]] bool finish(std::string& out);
  /// The most that the command's reply counts as, apart from any words that it repeats.
  [[nodiscard]] std::size_t reply_bytes(Words words) const;

 private:
  enum class Form : std::uint8_t { decision, throttle, receipt, renewal };

  /// A reply that the engine supplies.
  struct Gap {
    Form form;
    Version version;
    std::size_t answer;
    std::size_t place_in_text;
  };

  // Each returns what is wrong with the command, if anything.
  using Fault = std::optional<std::string>;
  Fault check(store::Action action, Words words);
  Fault throttle(Words words);
  Fault report(Words words);
  Fault renew(Words words);

  void leave_gap(Form form, std::size_t answer) {
    gaps_.push_back({form, handshake_.version(), answer, text_.size()});
  }
  void fill(const Gap& gap, Writer reply) const;

  Context& context_;
  const Handshake& handshake_;
  Answers answers_;
  std::string text_;
  std::vector<Gap> gaps_;
  // How far finish has got.
  std::size_t gaps_written_ = 0;
  std::size_t text_written_ = 0;
};

}  // namespace penstock::server::resp
