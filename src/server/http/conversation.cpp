#include "server/http/conversation.hpp"

#include <optional>
#include <utility>

#include "server/http/exchange.hpp"

namespace penstock::server::http {
namespace {

using Event = RequestReader::Event;

/// Answers one request after another.
class HttpConversation final : public Conversation {
 public:
  HttpConversation(Context& context, Peer peer)
      : reader_(context.body_memory), exchange_(context, std::move(peer), [this] {
          stage_ = Stage::decided;
          wake();
        }) {}

  std::span<char> space() override { return reader_.space(); }
  void received(std::size_t size) override { reader_.received(size); }

  Awaits advance(std::string& out) override {
    while (out.size() < output_bytes) {
      if (const std::optional<Awaits> awaited = step(out)) return *awaited;
    }
    return Awaits::room;
  }

  [[nodiscard]] std::optional<Steady::time_point> alarm() const override {
    return stage_ == Stage::holding ? std::optional{turn_} : std::nullopt;
  }
  [[nodiscard]] bool owed() const override { return stage_ == Stage::deciding; }

  void give_up() override { given_up_ = true; }
  void drain(Steady::time_point deadline) override { drain_deadline_ = deadline; }

 private:
  enum class Stage : std::uint8_t { reading, deciding, decided, holding, refused, over };

  /// Empty if there is more to do at once.
  std::optional<Awaits> step(std::string& out) {
    switch (stage_) {
      case Stage::reading:
        return read(out);
      case Stage::deciding:
        return Awaits::store;
      case Stage::decided:
        hold_or_answer(out);
        return std::nullopt;
      case Stage::holding:
        return await_turn(out);
      case Stage::refused:
        return Awaits::hang_up;
      case Stage::over:
        break;
    }
    return Awaits::nothing;
  }

  std::optional<Awaits> read(std::string& out) {
    exchange_.release_reply_memory();
    switch (reader_.next()) {
      case Event::request:
        stage_ = exchange_.begin(reader_.request()) ? Stage::decided : Stage::deciding;
        break;
      case Event::expects_continue:
        out += continue_response;
        break;
      case Event::fault:
        refuse(out, reader_.fault());
        break;
      case Event::need_more:
        if (!reader_.started()) return given_up_ || drain_deadline_ ? Awaits::nothing : Awaits::request;
        if (!given_up_) return Awaits::rest_of_request;
        refuse(out, {Status::request_timeout, "the request did not arrive in time"});
    }
    return std::nullopt;
  }

  void hold_or_answer(std::string& out) {
    if (const std::chrono::milliseconds wait = exchange_.hold_for(); wait.count() > 0) {
      turn_ = Steady::now() + wait;
      stage_ = Stage::holding;
    } else {
      answer(out);
    }
  }

  std::optional<Awaits> await_turn(std::string& out) {
    if (given_up_ || (drain_deadline_ && turn_ > *drain_deadline_)) {
      exchange_.abandon(
          overloaded("the server is stopping, or the client hung up, before this request's turn"));
    } else if (Steady::now() < turn_) {
      return Awaits::turn;
    }
    answer(out);
    return std::nullopt;
  }

  void answer(std::string& out) {
    const Request& request = reader_.request();
    const bool carries_on = request.keep_alive && !drain_deadline_ && !given_up_;
    exchange_.finish(out, {carries_on, request.http_1_0, request.method == Method::head});
    stage_ = carries_on ? Stage::reading : Stage::over;
  }

  void refuse(std::string& out, const Problem& problem) {
    write_problem(out, problem, {});
    stage_ = Stage::refused;
  }

  RequestReader reader_;
  Exchange exchange_;
  Stage stage_ = Stage::reading;
  Steady::time_point turn_;
  bool given_up_ = false;
  std::optional<Steady::time_point> drain_deadline_;
};

}  // namespace

std::unique_ptr<Conversation> converse(Context& context, Peer peer) {
  return std::make_unique<HttpConversation>(context, std::move(peer));
}

std::string no_room() {
  std::string response;
  write_problem(response, overloaded("the server has too many connections"), {});
  return response;
}

}  // namespace penstock::server::http
