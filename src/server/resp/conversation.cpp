#include "server/resp/conversation.hpp"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "server/reply_memory.hpp"
#include "server/resp/handshake.hpp"
#include "server/resp/pipeline.hpp"
#include "server/resp/transaction.hpp"
#include "text/ascii.hpp"
#include "text/quote.hpp"

namespace penstock::server::resp {
namespace {

using Event = CommandReader::Event;

/// Starts all the commands that have arrived, so that they share a call to Redis, and answers them together.
class RespConversation final : public Conversation {
 public:
  explicit RespConversation(Context& context)
      : context_(context),
        handshake_(context.settings.token),
        pipeline_(context, handshake_, [this] { wake(); }) {}

  std::span<char> space() override { return reader_.space(); }
  void received(std::size_t size) override { reader_.received(size); }

  Awaits advance(std::string& out) override {
    while (pipeline_.decided()) {
      if (!pipeline_.finish(out)) return Awaits::room;
      if (end_) return *end_;
      if (out.size() >= output_bytes) return Awaits::room;
      reply_memory_.reset();
      if (start_commands()) continue;
      if (!reader_.started() && !given_up_ && !draining_) return Awaits::request;
      if (!reader_.started()) {
        // A client that has just been answered may have sent more, which a plain close would reset.
        end_ = out.empty() ? Awaits::nothing : Awaits::hang_up;
        continue;
      }
      if (!given_up_) return Awaits::rest_of_request;
      refuse("the command did not arrive in time");
    }
    return Awaits::store;
  }

  [[nodiscard]] bool owed() const override { return !pipeline_.decided(); }

  /// An idle connection stays open, as Redis's does, because clients keep theirs in pools and never ping.
  void give_up() override {
    if (reader_.started() || !handshake_.admitted()) given_up_ = true;
    if (transaction_) transaction_->expire();
  }
  void drain(Steady::time_point /*deadline*/) override { draining_ = true; }

 private:
  /// Whether there were any.
  bool start_commands() {
    bool any = false;
    while (!end_ && !pipeline_.full()) {
      const Event event = reader_.next();
      if (event == Event::need_more) break;
      any = true;
      if (event == Event::fault) {
        refuse(reader_.fault());
      } else {
        start(reader_.words());
      }
    }
    return any;
  }

  void start(Words words) {
    const auto is = [&](std::string_view name) { return same_words(words.front(), name); };
    if (is("QUIT")) {
      pipeline_.reply().status("OK");
      end_ = Awaits::nothing;
    } else if (handshake_.admitted() && (is("MULTI") || is("EXEC") || is("DISCARD"))) {
      if (is("MULTI")) {
        open_transaction();
      } else {
        close_transaction(is("EXEC"));
      }
    } else if (!transaction_) {
      run(words);
    } else if (transaction_->add(words)) {
      pipeline_.reply().status("QUEUED");
    } else {
      pipeline_.reply().error(fmt::format("ERR {}", transaction_->fault()));
    }
  }

  void run(Words words) {
    if (handshake_.admitted() && pipeline_.start(words)) return;
    if (handshake_.answer(words, pipeline_.text())) return;
    pipeline_.reply().error(
        fmt::format("ERR unknown command {}; penstock has PS.CHECK, PS.REPORT, PS.RENEW, PS.REFUND, "
                    "PS.CHARGE and CL.THROTTLE",
                    quote(words.front())));
  }

  void open_transaction() {
    if (transaction_) {
      pipeline_.reply().error("ERR MULTI has been sent already");
      return;
    }
    transaction_.emplace(context_.transaction_memory);
    pipeline_.reply().status("OK");
  }

  void close_transaction(bool run_it) {
    if (!transaction_) {
      pipeline_.reply().error("ERR send MULTI first");
    } else if (!run_it) {
      pipeline_.reply().status("OK");
    } else if (const std::string_view fault = prepare_to_run(*transaction_); !fault.empty()) {
      pipeline_.reply().error(fmt::format("EXECABORT nothing was run: {}", fault));
    } else {
      pipeline_.reply().array(transaction_->size());
      transaction_->for_each([this](Words words) { run(words); });
    }
    transaction_.reset();
  }

  /// Reserves memory for its reply, or says why it cannot run.
  std::string_view prepare_to_run(const Transaction& transaction) {
    if (!transaction.fault().empty()) return transaction.fault();
    std::size_t bytes = transaction.text_bytes();
    transaction.for_each([&](Words words) { bytes += pipeline_.reply_bytes(words); });
    if (bytes > max_reply_bytes) return reply_too_large;
    return reserve_reply(context_.reply_memory, reply_memory_, bytes) ? "" : reply_memory_full;
  }

  void refuse(std::string_view cause) {
    pipeline_.reply().error(fmt::format("ERR Protocol error: {}", cause));
    end_ = Awaits::hang_up;
  }

  Context& context_;
  CommandReader reader_;
  Handshake handshake_;
  Pipeline pipeline_;
  std::optional<Transaction> transaction_;
  Semaphore::Permit reply_memory_;
  std::optional<Awaits> end_;
  bool given_up_ = false;
  bool draining_ = false;
};

}  // namespace

std::unique_ptr<Conversation> converse(Context& context) {
  return std::make_unique<RespConversation>(context);
}

/// Some clients know a full server by these words.
std::string no_room() { return "-ERR max number of clients reached\r\n"; }

}  // namespace penstock::server::resp
