#include "redis/io.hpp"

#include <array>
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

namespace asio = boost::asio;
using boost::system::error_code;

void run_until(Loop& loop, const std::function<bool()>& done) {
  while (!done()) loop.run_one();
}

void post(Loop& loop, std::function<void()> work) { asio::post(loop, std::move(work)); }

struct Alarm::State : std::enable_shared_from_this<State> {
  State(Loop& its_loop, std::function<void()> action)
      : loop(its_loop), timer(its_loop), ring(std::move(action)) {}

  void ring_in_turn() {
    asio::post(loop, [self = shared_from_this(), meant = setting] {
      if (meant != self->setting) return;
      self->is_set = false;
      self->ring();
    });
  }

  Loop& loop;
  asio::steady_timer timer;
  std::function<void()> ring;
  std::uint64_t setting = 0;
  bool is_set = false;
};

Alarm::Alarm(Loop& loop, std::function<void()> ring)
    : state_(std::make_shared<State>(loop, std::move(ring))) {}

Alarm::~Alarm() {
  ++state_->setting;
  state_->timer.cancel();
}

void Alarm::set(Steady::time_point time) {
  state_->is_set = true;
  state_->timer.expires_at(time);
  state_->timer.async_wait([state = state_, meant = ++state_->setting](const error_code& /*cancelled*/) {
    if (meant == state->setting) state->ring_in_turn();
  });
}

void Alarm::set_now() {
  state_->is_set = true;
  ++state_->setting;
  state_->ring_in_turn();
}

bool Alarm::is_set() const { return state_->is_set; }

struct Socket::State : std::enable_shared_from_this<State> {
  using Protocol = asio::generic::stream_protocol;
  using Stream = asio::basic_stream_socket<Protocol, Loop::executor_type>;

  State(Loop& loop, Listener& its_listener)
      : listener(&its_listener), resolver(loop), stream(loop.get_executor()) {}

  /// Wraps a handler so that it runs only after success, and only while the socket is wanted.
  template <class Handler>
  auto while_open(Handler handler) {
    return [self = shared_from_this(), handler](const error_code& error, auto&&... results) {
      if (self->listener == nullptr) return;
      if (error) {
        self->listener->on_closed(error == asio::error::eof ? "it closed the connection" : error.message());
      } else {
        handler(results...);
      }
    };
  }

  void look_up(const Address& address, std::size_t attempt) {
    if (address.is_socket_path()) {
      dial({asio::local::stream_protocol::endpoint{address.host}});
      return;
    }
    // Lookups take turns on one thread, so an IP address must not queue behind a slow one.
    error_code is_a_name;
    if (const auto ip = asio::ip::make_address(address.host, is_a_name); !is_a_name) {
      dial({asio::ip::tcp::endpoint{ip, address.port}});
      return;
    }
    resolver.async_resolve(address.host, std::to_string(address.port),
                           asio::ip::resolver_base::numeric_service,
                           while_open([this, attempt](const asio::ip::tcp::resolver::results_type& found) {
                             std::vector<Protocol::endpoint> endpoints;
                             for (const auto& entry : found) endpoints.emplace_back(entry.endpoint());
                             // An address that swallows connections must not always be the first.
                             std::swap(endpoints.front(), endpoints[attempt % endpoints.size()]);
                             dial(endpoints);
                           }));
  }

  void dial(const std::vector<Protocol::endpoint>& endpoints) {
    asio::async_connect(stream, endpoints, while_open([this](const Protocol::endpoint&) {
                          error_code unsupported;  // A unix socket has no such options.
                          stream.set_option(asio::ip::tcp::no_delay{true}, unsupported);
                          stream.set_option(asio::socket_base::keep_alive{true}, unsupported);
                          stream.non_blocking(true);
                          read();
                          listener->on_connected();
                        }));
    listener->on_dialling();
  }

  void read() {
    stream.async_read_some(asio::buffer(input), while_open([this](std::size_t size) {
                             listener->on_bytes({input.data(), size});
                             if (listener != nullptr) read();
                           }));
  }

  void write() {
    error_code error;
    output.erase(0, stream.write_some(asio::buffer(output), error));
    awaiting_room = !output.empty() && (!error || error == asio::error::would_block);
    if (awaiting_room) stream.async_wait(Stream::wait_write, while_open([this] { write(); }));
  }

  Listener* listener;
  asio::ip::tcp::resolver resolver;
  Stream stream;
  std::array<char, 65536> input{};
  std::string output;
  bool awaiting_room = false;
};

Socket::Socket(Loop& loop, const Address& address, std::size_t attempt, Listener& listener)
    : state_(std::make_shared<State>(loop, listener)) {
  asio::post(loop, [state = state_, address, attempt] {
    if (state->listener != nullptr) state->look_up(address, attempt);
  });
}

Socket::~Socket() {
  state_->listener = nullptr;
  error_code ignored;
  state_->resolver.cancel();
  state_->stream.close(ignored);
}

void Socket::write(std::string& bytes) {
  if (bytes.empty()) return;
  if (state_->output.empty()) state_->output.swap(bytes);
  state_->output += bytes;
  bytes.clear();
  if (!state_->awaiting_room) state_->write();
}

void Socket::discard_unsent_on_close() {
  error_code closed;
  state_->stream.set_option(asio::socket_base::linger{true, 0}, closed);
}

bool Socket::has_unread_bytes() const {
  error_code closed;
  return state_->stream.available(closed) > 0;
}

}  // namespace penstock::redis
