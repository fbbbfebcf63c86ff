#include "redis/connection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <utility>
#include <vector>

namespace penstock::redis {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Steady = std::chrono::steady_clock;
using Protocol = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;
using namespace std::chrono_literals;

/// Resolving, connecting and greeting take several round trips, so they get longer than a command does.
constexpr std::chrono::milliseconds min_connect_timeout = 1s;
constexpr std::chrono::milliseconds retry_interval = 200ms;
constexpr std::size_t read_size = 65536;

/// Errors that end by themselves. Any other answer to the greeting needs an operator.
bool is_transient(Reply error) {
  return error.is_error("LOADING") || error.is_error("BUSY") || error.is_error("MASTERDOWN") ||
         error.is_error("OOM") || error.text().starts_with("ERR max number of clients");
}

}  // namespace

class Connection::Impl {
 public:
  Impl(asio::io_context& loop, Url url, std::chrono::milliseconds timeout, std::string greeting,
       Listener& listener)
      : loop_(loop),
        url_(std::move(url)),
        timeout_(timeout),
        greeting_(std::move(greeting)),
        listener_(listener),
        resolver_(loop),
        socket_(loop.get_executor()),
        watchdog_(loop),
        pause_(loop),
        input_(read_size) {
    connect();
    while (status_ == Status::connecting) loop.run_one();
  }

  void send(std::string_view command) {
    expect_reply();
    output_ += command;
    if (!awaiting_room_) write();
  }

  void request_turn() {
    if (std::exchange(turn_requested_, true)) return;
    asio::post(loop_, [this] {
      turn_requested_ = false;
      listener_.on_turn();
    });
  }

 private:
  /// Wraps a handler so that it does nothing if the socket it was meant for has since been closed.
  template <class Handler>
  auto while_open(Handler handler) {
    return [this, handler, attempt = attempt_](const error_code& error, auto&&... results) {
      if (attempt != attempt_ || error == asio::error::operation_aborted) return;
      if (error) {
        lose(Status::connecting, error == asio::error::eof ? "it closed the connection" : error.message());
      } else {
        handler(results...);
      }
    };
  }

  void connect() {
    attempted_at_ = Steady::now();
    if (!url_.socket_path.empty()) {
      dial({Protocol::endpoint{asio::local::stream_protocol::endpoint{url_.socket_path}}});
      return;
    }
    resolver_.async_resolve(url_.host, std::to_string(url_.port), asio::ip::resolver_base::numeric_service,
                            while_open([this](const asio::ip::tcp::resolver::results_type& found) {
                              std::vector<Protocol::endpoint> endpoints;
                              for (const auto& entry : found) endpoints.emplace_back(entry.endpoint());
                              dial(std::move(endpoints));
                            }));
  }

  /// The clock starts here: a lookup cannot be called off, and has a timeout of its own.
  void dial(std::vector<Protocol::endpoint> endpoints) {
    expect_reply();
    // An address that swallows connections must not always be the first.
    std::swap(endpoints.front(), endpoints[attempt_ % endpoints.size()]);
    asio::async_connect(socket_, endpoints, while_open([this](const Protocol::endpoint&) { log_in(); }));
  }

  void log_in() {
    error_code unsupported;  // A unix socket has no such options.
    socket_.set_option(asio::ip::tcp::no_delay{true}, unsupported);
    socket_.set_option(asio::socket_base::keep_alive{true}, unsupported);
    socket_.non_blocking(true);

    // The greeting waits for these: Redis hangs up on a long command from a client it has not let in.
    if (!url_.user.empty()) {
      add_command(output_, {"AUTH", url_.user, url_.password});
    } else if (!url_.password.empty()) {
      add_command(output_, {"AUTH", url_.password});
    } else {
      add_command(output_, {"PING"});
    }
    if (url_.database != 0) add_command(output_, {"SELECT", std::to_string(url_.database)});
    unanswered_ = url_.database != 0 ? 2 : 1;
    greeted_ = false;
    write();
    read();
  }

  void write() {
    // A failed write is left for the pending read to report, so that send() never calls the listener.
    error_code error;
    output_.erase(0, socket_.write_some(asio::buffer(output_), error));
    awaiting_room_ = !output_.empty() && (!error || error == asio::error::would_block);
    if (awaiting_room_) socket_.async_wait(Socket::wait_write, while_open([this] { write(); }));
  }

  void read() {
    socket_.async_read_some(asio::buffer(input_), while_open([this](std::size_t size) { received(size); }));
  }

  void received(std::size_t size) {
    reader_.feed({input_.data(), size});
    while (const std::optional<Reply> reply = reader_.next()) {
      if (unanswered_ == 0) {
        lose(Status::away, "it sent a reply that nothing asked for");
        return;
      }
      --unanswered_;
      // After a failover the same name or proxy leads to the new primary, but only on a new connection.
      if (reply->is_error("READONLY")) {
        lose(Status::away, "it is a replica");
        return;
      }
      if (status_ == Status::ready) {
        listener_.on_reply(*reply);
      } else if (reply->is_error()) {
        lose(is_transient(*reply) ? Status::away : Status::rejected, std::string{reply->text()});
        return;
      } else if (unanswered_ == 0 && !std::exchange(greeted_, true)) {
        send(greeting_);
      } else if (unanswered_ == 0) {
        report(Status::ready, "");
      }
    }
    if (reader_.fault().empty()) {
      // However long the listener took, none of it was Redis's silence.
      heard_at_ = Steady::now();
      read();
    } else {
      lose(Status::rejected, fmt::format("it does not speak Redis's protocol: {}", reader_.fault()));
    }
  }

  void expect_reply() {
    if (unanswered_++ == 0) heard_at_ = Steady::now();
    if (!watching_) watch();
  }

  [[nodiscard]] Steady::duration patience() const {
    return status_ == Status::ready ? timeout_ : std::max(timeout_, min_connect_timeout);
  }

  /// The timer is set again only when it fires, not for each command, as setting it is a system call.
  void watch() {
    watching_ = true;
    watchdog_.expires_at(std::min(heard_at_ + patience(), Steady::now() + timeout_));
    watchdog_.async_wait([this](const error_code& error) {
      // A read that has finished may be queued behind this, so the verdict waits its turn.
      if (!error) asio::post(loop_, [this] { check_for_silence(); });
    });
  }

  void check_for_silence() {
    watching_ = false;
    if (unanswered_ == 0) return;
    // Bytes that are waiting to be read mean that this process stalled, not Redis.
    if (error_code closed; socket_.available(closed) > 0) heard_at_ = Steady::now();
    if (Steady::now() < heard_at_ + patience()) {
      watch();
    } else {
      lose(Status::away, fmt::format("no answer in {} ms", patience() / 1ms));
    }
  }

  void lose(Status status, const std::string& cause) {
    ++attempt_;
    error_code ignored;
    resolver_.cancel();
    socket_.close(ignored);
    reader_ = ReplyReader{};
    output_.clear();
    awaiting_room_ = false;
    unanswered_ = 0;

    // A connection that was merely dropped is usually back in a moment, so callers wait for one attempt.
    if (status == Status::connecting && status_ == Status::ready) {
      connect();
      after(timeout_, [this] {
        if (status_ == Status::connecting) report(Status::away, "it could not be reached again in time");
      });
      report(status, cause);
    } else {
      after(attempted_at_ + retry_interval - Steady::now(), [this] { connect(); });
      report(status == Status::connecting ? Status::away : status, cause);
    }
  }

  template <class Action>
  void after(Steady::duration delay, Action action) {
    pause_.expires_after(delay);
    pause_.async_wait(while_open(action));
  }

  void report(Status status, std::string_view cause) {
    status_ = status;
    listener_.on_status(status, cause);
  }

  asio::io_context& loop_;
  Url url_;
  std::chrono::milliseconds timeout_;
  std::string greeting_;
  Listener& listener_;

  asio::ip::tcp::resolver resolver_;
  Socket socket_;
  asio::steady_timer watchdog_;
  asio::steady_timer pause_;
  std::vector<char> input_;
  ReplyReader reader_;
  std::string output_;

  Status status_ = Status::connecting;
  std::uint64_t attempt_ = 0;
  std::size_t unanswered_ = 0;
  Steady::time_point attempted_at_;
  Steady::time_point heard_at_;
  bool greeted_ = false;
  bool awaiting_room_ = false;
  bool watching_ = false;
  bool turn_requested_ = false;
};

Connection::Connection(asio::io_context& loop, Url url, std::chrono::milliseconds timeout,
                       std::string greeting, Listener& listener)
    : impl_(std::make_unique<Impl>(loop, std::move(url), timeout, std::move(greeting), listener)) {}

Connection::~Connection() = default;

void Connection::send(std::string_view command) { impl_->send(command); }

void Connection::request_turn() { impl_->request_turn(); }

}  // namespace penstock::redis
