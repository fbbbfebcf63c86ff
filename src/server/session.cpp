#include "server/session.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <optional>
#include <utility>

namespace penstock::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

}  // namespace

/// Every handler finishes with pump(), which alone may end the session, and only once no handler is left.
class Session::Impl {
 public:
  Impl(asio::io_context& loop, int socket, std::unique_ptr<Conversation> conversation,
       const Settings& settings)
      : settings_(settings),
        socket_(loop.get_executor(), asio::ip::tcp::v4(), socket),
        alarm_(loop),
        conversation_(std::move(conversation)) {
    error_code already_reset;
    socket_.set_option(asio::ip::tcp::no_delay{true}, already_reset);
    socket_.non_blocking(true, already_reset);
    conversation_->wake = [this] { pump(); };
    conversation_->wake_soon = [this] { pump_soon(); };
  }

  void start(std::function<void()> ended) {
    ended_ = std::move(ended);
    pump();
  }

  /// Timing from the first tick that sees a wait spares every request a reading of the clock.
  void tick(Steady::time_point now) {
    if (!socket_.is_open() || awaits_ == Awaits::store || awaits_ == Awaits::store_or_request) return;
    if (awaits_ == Awaits::turn ? !hung_up() : !overdue(now)) return;
    if (awaits_ == Awaits::room || awaits_ == Awaits::hang_up) {
      close();
    } else {
      conversation_->give_up();
      waiting_since_.reset();
    }
    pump_soon();
  }

  void drain(Steady::time_point deadline) {
    conversation_->drain(deadline);
    pump_soon();
  }

 private:
  bool overdue(Steady::time_point now) {
    if (!waiting_since_) waiting_since_ = now;
    return now - *waiting_since_ >=
           (awaits_ == Awaits::request ? settings_.idle_timeout : settings_.transfer_timeout);
  }

  bool hung_up() {
    pollfd watched{socket_.native_handle(), POLLRDHUP, 0};
    return ::poll(&watched, 1, 0) > 0;
  }

  void pump() {
    if (socket_.is_open() && !writing_) advance();
    if (socket_.is_open() || reading_ || writing_ || posted_ || alarms_ > 0 || conversation_->owed()) return;
    std::exchange(ended_, nullptr)();
  }

  void pump_soon() {
    if (std::exchange(posted_, true)) return;
    asio::post(socket_.get_executor(), [this] {
      posted_ = false;
      pump();
    });
  }

  void advance() {
    Awaits next = awaits_;
    while (awaits_ != Awaits::hang_up) {
      if (output_.size() >= output_bytes && !flush()) return;
      next = conversation_->advance(output_);
      if (next == Awaits::store) break;
      if (!flush()) return;
      if (next != Awaits::room) break;
    }
    // Closing with bytes unread resets the connection, and the client would lose the reason we gave it.
    if (error_code ignored; next == Awaits::hang_up && awaits_ != next)
      socket_.shutdown(Socket::shutdown_send, ignored);
    wait_for(next);

    if (next == Awaits::nothing) {
      close();
      return;
    }
    if (next != Awaits::store && next != Awaits::turn && !reading_) read();
    if (const std::optional<Steady::time_point> time = conversation_->alarm()) set_alarm(*time);
  }

  void wait_for(Awaits what) {
    if (std::exchange(awaits_, what) != what) waiting_since_.reset();
  }

  void read() {
    if (awaits_ == Awaits::hang_up) output_.resize(output_bytes);
    const std::span<char> space = awaits_ == Awaits::hang_up ? output_ : conversation_->space();
    reading_ = true;
    socket_.async_read_some(asio::buffer(space.data(), space.size()),
                            [this](const error_code& error, std::size_t size) {
                              reading_ = false;
                              if (error) {
                                close();
                              } else if (awaits_ != Awaits::hang_up) {
                                conversation_->received(size);
                              }
                              pump();
                            });
  }

  /// Whether all was written. If not, the socket is closed, or the session will advance when there is room.
  bool flush() {
    if (output_.empty()) return true;
    error_code error;
    output_.erase(0, socket_.write_some(asio::buffer(output_), error));
    if (output_.empty()) {
      if (output_.capacity() > 2 * output_bytes) output_.shrink_to_fit();
      waiting_since_.reset();
      return true;
    }
    if (error && error != asio::error::would_block) {
      close();
      return false;
    }
    wait_for(Awaits::room);
    writing_ = true;
    socket_.async_wait(Socket::wait_write, [this](const error_code& failed) {
      writing_ = false;
      if (failed) {
        close();
      } else {
        flush();
      }
      pump();
    });
    return false;
  }

  /// An alarm that is set too early is left to ring, as moving it for each request would cost a system call.
  void set_alarm(Steady::time_point time) {
    if (alarms_ > 0 && alarm_.expiry() <= time) return;
    ++alarms_;
    alarm_.expires_at(time);
    alarm_.async_wait([this](const error_code& /*moved*/) {
      --alarms_;
      pump();
    });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    alarm_.cancel();
  }

  const Settings& settings_;
  Socket socket_;
  asio::steady_timer alarm_;
  std::unique_ptr<Conversation> conversation_;
  std::string output_;
  std::function<void()> ended_;

  Awaits awaits_ = Awaits::request;
  std::optional<Steady::time_point> waiting_since_;
  bool reading_ = false;
  bool writing_ = false;
  bool posted_ = false;
  int alarms_ = 0;
};

Session::Session(asio::io_context& loop, int socket, std::unique_ptr<Conversation> conversation,
                 const Settings& settings)
    : impl_(std::make_unique<Impl>(loop, socket, std::move(conversation), settings)) {}

Session::~Session() = default;

void Session::start(std::function<void()> ended) { impl_->start(std::move(ended)); }

void Session::tick(Steady::time_point now) { impl_->tick(now); }

void Session::drain(Steady::time_point deadline) { impl_->drain(deadline); }

void turn_away(int socket, std::string_view refusal) {
  ::send(socket, refusal.data(), refusal.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  ::shutdown(socket, SHUT_WR);
  std::array<char, 4096> unread{};
  ::recv(socket, unread.data(), unread.size(), MSG_DONTWAIT);
  ::close(socket);
}

}  // namespace penstock::server
