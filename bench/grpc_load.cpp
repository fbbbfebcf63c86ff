#include "grpc_load.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

#include "workload.hpp"

namespace penstock::bench {
namespace {

constexpr int streams = 64;

struct Counts {
  std::int64_t begun = 0;
  std::int64_t ended = 0;
  std::int64_t admitted = 0;
};

nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string message_for(std::int64_t user) {
  std::string message(5, '\0');
  {
    protozero::pbf_writer request{message};
    request.add_string(1, policy_name.data(), policy_name.size());
    protozero::pbf_writer descriptor{request, 2};
    protozero::pbf_writer entry{descriptor, 1};
    entry.add_string(1, "user");
    // Twelve digits, as redis-benchmark writes __rand_int__.
    entry.add_string(2, fmt::format("{:012}", user));
  }
  message[4] = static_cast<char>(message.size() - 5);
  return message;
}

ssize_t write_message(nghttp2_session* /*http2*/, std::int32_t /*id*/, std::uint8_t* space, std::size_t size,
                      std::uint32_t* flags, nghttp2_data_source* user, void* /*counts*/) {
  *flags |= NGHTTP2_DATA_FLAG_EOF;
  return static_cast<ssize_t>(message_for(user->fd).copy(reinterpret_cast<char*>(space), size));
}

void begin_call(nghttp2_session* http2, std::int64_t user) {
  static const std::array headers{
      header(":method", "POST"),
      header(":path", "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"),
      header(":authority", "penstock"),
      header(":scheme", "http"),
      header("te", "trailers"),
      header("grpc-timeout", "1S"),
      header("content-type", "application/grpc"),
  };
  const nghttp2_data_provider message{{.fd = static_cast<int>(user)}, write_message};
  nghttp2_submit_request(http2, nullptr, headers.data(), headers.size(), &message, nullptr);
}

std::shared_ptr<nghttp2_session> open_http2(Counts& counts) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks, [](nghttp2_session*, std::uint8_t, std::int32_t, const std::uint8_t* bytes, std::size_t size,
                    void* user) {
        if (size > 6 && bytes[5] == 0x08 && bytes[6] == 1) ++static_cast<Counts*>(user)->admitted;
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, std::int32_t, std::uint32_t, void* user) {
        ++static_cast<Counts*>(user)->ended;
        return 0;
      });
  nghttp2_session* http2 = nullptr;
  nghttp2_session_client_new(&http2, callbacks, &counts);
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_submit_settings(http2, NGHTTP2_FLAG_NONE, nullptr, 0);
  return {http2, nghttp2_session_del};
}

void exchange_frames(int socket, nghttp2_session* http2) {
  std::string out;
  const std::uint8_t* bytes = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(http2, &bytes)) > 0;)
    out.append(bytes, bytes + size);
  ::send(socket, out.data(), out.size(), MSG_NOSIGNAL);
  std::array<std::uint8_t, 65536> in;
  const ssize_t size = ::recv(socket, in.data(), in.size(), 0);
  if (size <= 0 || nghttp2_session_mem_recv(http2, in.data(), size) < 0) {
    throw std::runtime_error("the gRPC connection failed");
  }
}

}  // namespace

std::int64_t load_grpc(std::uint16_t port, const std::function<std::optional<std::int64_t>()>& next_user) {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const std::shared_ptr<void> closer{nullptr, [socket](void*) { ::close(socket); }};
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error("cannot connect for gRPC");
  }

  Counts counts;
  const auto http2 = open_http2(counts);
  while (true) {
    for (std::optional<std::int64_t> user; counts.begun < counts.ended + streams && (user = next_user());
         ++counts.begun) {
      begin_call(http2.get(), *user);
    }
    if (counts.begun == counts.ended) break;
    exchange_frames(socket, http2.get());
  }
  if (counts.admitted != counts.begun) {
    throw std::runtime_error(fmt::format("{} of {} calls were admitted", counts.admitted, counts.begun));
  }
  return counts.begun;
}

}  // namespace penstock::bench
