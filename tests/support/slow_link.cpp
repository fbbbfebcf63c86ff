#include "support/slow_link.hpp"

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <thread>

namespace penstock::support {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

class SlowLink::Impl {
 public:
  explicit Impl(std::uint16_t redis_port) : redis_(asio::ip::address_v4::loopback(), redis_port) {
    accept();
    thread_ = std::jthread{[this] { loop_.run(); }};
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { loop_.stop(); }

  [[nodiscard]] std::uint16_t port() const { return port_; }

  std::atomic<std::chrono::milliseconds> delay{std::chrono::milliseconds{0}};
  std::atomic<bool> cuts_at_replies{false};

 private:
  using Socket = std::shared_ptr<tcp::socket>;

  void accept() {
    acceptor_.async_accept([this](const error_code& /*never closed*/, tcp::socket accepted) {
      const auto client = std::make_shared<tcp::socket>(std::move(accepted));
      const auto redis = std::make_shared<tcp::socket>(loop_);
      error_code ignored;
      redis->connect(redis_, ignored);
      for (const Socket& socket : {client, redis}) socket->set_option(tcp::no_delay{true}, ignored);
      forward(client, redis, false);
      forward(redis, client, true);
      accept();
    });
  }

  void forward(const Socket& from, const Socket& to, bool replies) {
    const auto bytes = std::make_shared<std::array<char, 16384>>();
    from->async_read_some(asio::buffer(*bytes), [=, this](error_code error, std::size_t size) {
      if (error || (replies && cuts_at_replies)) {
        from->close(error);
        to->close(error);
        return;
      }
      const auto timer = std::make_shared<asio::steady_timer>(loop_, delay.load());
      timer->async_wait([timer, to, bytes, size](error_code closed) {
        asio::write(*to, asio::buffer(*bytes, size), closed);
      });
      forward(from, to, replies);
    });
  }

  asio::io_context loop_{1};
  tcp::endpoint redis_;
  tcp::acceptor acceptor_{loop_, {asio::ip::address_v4::loopback(), 0}};
  std::uint16_t port_ = acceptor_.local_endpoint().port();
  std::jthread thread_;
};

SlowLink::SlowLink(std::uint16_t redis_port) : impl_(std::make_unique<Impl>(redis_port)) {}

SlowLink::~SlowLink() = default;

std::string SlowLink::url() const { return "redis://127.0.0.1:" + std::to_string(impl_->port()); }

void SlowLink::set_round_trip(std::chrono::milliseconds time) { impl_->delay = time / 2; }

void SlowLink::cut_at_replies(bool on) { impl_->cuts_at_replies = on; }

}  // namespace penstock::support
