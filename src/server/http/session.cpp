#include "server/http/session.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <optional>
#include <utility>

namespace penstock::server::http {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;
using Event = RequestReader::Event;

/// Pipelined requests are answered together, up to this much; a connection keeps no more between requests.
constexpr std::size_t output_bytes = 16384;

/// It waits for one thing at a time, so the handler of that thing is free to end it.
class HttpSession final : public Session {
 public:
  HttpSession(asio::io_context& loop, int socket, Context& context, Quota& body_memory,
              const Settings& settings)
      : settings_(settings),
        socket_(loop.get_executor(), asio::ip::tcp::v4(), socket),
        turn_(loop),
        reader_(body_memory),
        exchange_(context, [this] {
          if (!hold()) resume();
        }) {
    error_code already_reset;
    socket_.set_option(asio::ip::tcp::no_delay{true}, already_reset);
    socket_.non_blocking(true, already_reset);
  }

  void start(std::function<void()> ended) override {
    ended_ = std::move(ended);
    read();
  }

  /// Timing from the first tick that sees a wait spares every request a reading of the clock.
  void tick(Steady::time_point now) override {
    if (waiting_for_ == Wait::turn && hung_up()) turn_.cancel();
    if (waiting_for_ == Wait::store || waiting_for_ == Wait::turn) return;
    if (!waiting_since_) waiting_since_ = now;
    const auto timeout = waiting_for_ == Wait::request ? settings_.idle_timeout : settings_.transfer_timeout;
    if (now - *waiting_since_ < timeout) return;
    // Cancelling misses a read that has already finished, as those of a client that never stops sending do.
    out_of_time_ = waiting_for_ == Wait::hang_up;
    interrupt();
  }

  void drain(Steady::time_point deadline) override {
    drain_deadline_ = deadline;
    if (waiting_for_ == Wait::request) interrupt();
    if (waiting_for_ == Wait::turn && turn_.expiry() > deadline) turn_.cancel();
  }

 private:
  enum class Wait : std::uint8_t { request, rest_of_request, store, turn, room, hang_up };
  enum class After : std::uint8_t { carry_on, close, linger };

  void wait_for(Wait what) {
    if (std::exchange(waiting_for_, what) != what) waiting_since_.reset();
  }

  bool hung_up() {
    pollfd watched{socket_.native_handle(), POLLRDHUP, 0};
    return ::poll(&watched, 1, 0) > 0;
  }

  void interrupt() {
    error_code ignored;
    socket_.cancel(ignored);
  }

  void end() { std::exchange(ended_, nullptr)(); }

  void read() {
    wait_for(reader_.started() ? Wait::rest_of_request : Wait::request);
    const std::span<char> space = reader_.space();
    socket_.async_read_some(asio::buffer(space.data(), space.size()),
                            [this](const error_code& error, std::size_t size) {
                              if (error == asio::error::operation_aborted && reader_.started()) {
                                refuse({Status::request_timeout, "the request did not arrive in time"});
                              } else if (error) {
                                end();
                                return;
                              }
                              reader_.received(size);
                              advance();
                            });
  }

  /// Answers the requests that have arrived, until one has to wait.
  void advance() {
    while (true) {
      const Event event = after_ == After::carry_on ? reader_.next() : Event::need_more;
      if (event == Event::request) {
        wait_for(Wait::store);
        if (!exchange_.begin(reader_.request()) || hold()) return;
        answer();
      }
      if (event == Event::expects_continue) output_ += continue_response;
      if (event == Event::fault) refuse(reader_.fault());
      if ((event == Event::need_more || output_.size() >= output_bytes) && !flush()) return;
      if (event == Event::need_more) break;
    }
    if (after_ == After::linger) {
      linger();
    } else if (after_ == After::close || (drain_deadline_ && !reader_.started())) {
      end();
    } else {
      read();
    }
  }

  /// Whether the answer must wait for the caller's turn.
  bool hold() {
    const std::chrono::milliseconds wait = exchange_.hold_for();
    if (wait.count() == 0) return false;
    wait_for(Wait::turn);
    // Earlier answers in a pipeline should not wait with it. What does not fit goes with this one.
    if (error_code ignored; !output_.empty())
      output_.erase(0, socket_.write_some(asio::buffer(output_), ignored));
    turn_.expires_after(wait);
    turn_.async_wait([this](const error_code& cancelled) {
      if (cancelled)
        exchange_.abandon(
            overloaded("the server is stopping, or the client hung up, before this request's turn"));
      resume();
    });
    if (drain_deadline_) drain(*drain_deadline_);
    return true;
  }

  void resume() {
    answer();
    advance();
  }

  void answer() {
    const Request& request = reader_.request();
    if (!request.keep_alive || drain_deadline_) after_ = After::close;
    exchange_.finish(output_, {after_ == After::carry_on, request.http_1_0, request.method == Method::head});
  }

  void refuse(const Problem& problem) {
    write_problem(output_, problem, {});
    after_ = After::linger;
  }

  /// Whether all was written. If not, the session has ended or will advance when there is room.
  bool flush() {
    error_code error;
    if (!output_.empty()) output_.erase(0, socket_.write_some(asio::buffer(output_), error));
    if (output_.empty()) {
      if (output_.capacity() > 2 * output_bytes) output_.shrink_to_fit();
      return true;
    }
    if (error && error != asio::error::would_block) {
      end();
      return false;
    }
    wait_for(Wait::room);
    socket_.async_wait(Socket::wait_write, [this](const error_code& failed) {
      if (failed) {
        end();
      } else if (flush()) {
        advance();
      }
    });
    return false;
  }

  /// Closing with bytes unread resets the connection, and the client would lose the reason we gave it.
  void linger() {
    error_code ignored;
    if (waiting_for_ != Wait::hang_up) socket_.shutdown(Socket::shutdown_send, ignored);
    wait_for(Wait::hang_up);
    output_.resize(output_bytes);
    socket_.async_read_some(asio::buffer(output_), [this](const error_code& error, std::size_t /*size*/) {
      if (error || out_of_time_) {
        end();
      } else {
        linger();
      }
    });
  }

  const Settings& settings_;
  Socket socket_;
  asio::steady_timer turn_;
  RequestReader reader_;
  Exchange exchange_;
  std::string output_;
  std::function<void()> ended_;

  Wait waiting_for_ = Wait::request;
  std::optional<Steady::time_point> waiting_since_;
  bool out_of_time_ = false;
  After after_ = After::carry_on;
  std::optional<Steady::time_point> drain_deadline_;
};

}  // namespace

std::unique_ptr<Session> make_session(asio::io_context& loop, int socket, Context& context,
                                      Quota& body_memory, const Settings& settings) {
  return std::make_unique<HttpSession>(loop, socket, context, body_memory, settings);
}

void turn_away(int socket) {
  std::string response;
  write_problem(response, overloaded("the server has too many connections"), {});
  ::send(socket, response.data(), response.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  ::shutdown(socket, SHUT_WR);
  std::array<char, 4096> unread{};
  ::recv(socket, unread.data(), unread.size(), MSG_DONTWAIT);
  ::close(socket);
}

}  // namespace penstock::server::http
