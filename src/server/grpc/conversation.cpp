#include "server/grpc/conversation.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <list>
#include <new>
#include <utility>
#include <vector>

#include "server/grpc/unary.hpp"

namespace penstock::server::grpc {
namespace {

using namespace std::string_view_literals;

constexpr std::uint32_t max_streams = 1024;
constexpr std::size_t spare_streams = 128;
constexpr std::int32_t window_bytes = 1 << 20;
constexpr std::size_t input_bytes = 16384;

constexpr std::string_view answer_to_http_1 =
    "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
    "This port takes gRPC, over HTTP/2 without TLS.\n";

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

/// nghttp2 copies the text, and never writes to it.
nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

/// Runs many calls at once, each on its own stream, and answers each by its deadline.
class GrpcConversation final : public Conversation {
 public:
  explicit GrpcConversation(Context& context) : context_(context), http2_(open_http2()) {}

  std::span<char> space() override { return input_; }
  void received(std::size_t size) override { unread_ = size; }

  Awaits advance(std::string& out) override {
    now_ = Steady::now();
    if (unread_ > 0 && !broken_) read(out);
    if (broken_) return Awaits::hang_up;
    if (alarm_ && *alarm_ <= now_) meet_deadlines();
    while (spare_.size() > spare_streams) spare_.pop_back();

    // We stay silent through the preface, so that a client of another protocol gets an answer it can read.
    if (preface_left_ > 0) return leaving_ ? Awaits::nothing : Awaits::rest_of_request;

    while (true) {
      if (out.size() >= output_bytes) return Awaits::room;
      const std::uint8_t* bytes = nullptr;
      const ssize_t size = nghttp2_session_mem_send(http2_.get(), &bytes);
      if (size < 0) return Awaits::nothing;
      if (size == 0) break;
      out += as_text(bytes, size);
    }
    if (nghttp2_session_want_read(http2_.get()) == 0) return was_idle_ ? Awaits::nothing : Awaits::hang_up;
    return streams_.empty() ? Awaits::request : Awaits::store_or_request;
  }

  [[nodiscard]] std::optional<Steady::time_point> alarm() const override {
    return broken_ ? std::nullopt : alarm_;
  }
  [[nodiscard]] bool owed() const override { return owed_ > 0; }

  void give_up() override { leave(); }
  void drain(Steady::time_point /*deadline*/) override { leave(); }

 private:
  struct Stream {
    explicit Stream(GrpcConversation& owner)
        : unary(owner.context_, owner.allowance_, [&owner, this] { owner.on_decided(*this); }) {}

    Unary unary;
    std::list<Stream>::iterator place;
    std::int32_t id = 0;  ///< Zero once HTTP/2 has closed it.
    bool responded = false;
    std::size_t sent = 0;
    Steady::time_point began;
    Steady::time_point deadline;
  };
  using Http2 = std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)>;

  static GrpcConversation& self(void* user) { return *static_cast<GrpcConversation*>(user); }
  static Stream* stream_of(nghttp2_session* http2, std::int32_t id) {
    return static_cast<Stream*>(nghttp2_session_get_stream_user_data(http2, id));
  }

  Http2 open_http2() {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* http2 = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
      nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
      nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
      nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
      nghttp2_option_set_no_closed_streams(options, 1);
      nghttp2_session_server_new2(&http2, callbacks, this, options);
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    if (http2 == nullptr) throw std::bad_alloc{};

    const std::array<nghttp2_settings_entry, 2> settings{{
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window_bytes},
    }};
    nghttp2_submit_settings(http2, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(http2, NGHTTP2_FLAG_NONE, 0, window_bytes);
    return {http2, nghttp2_session_del};
  }

  void read(std::string& out) {
    const std::size_t size = std::exchange(unread_, 0);
    const ssize_t result =
        nghttp2_session_mem_recv(http2_.get(), reinterpret_cast<const std::uint8_t*>(input_.data()), size);
    if (result == NGHTTP2_ERR_BAD_CLIENT_MAGIC) out += answer_to_http_1;
    broken_ = result < 0;
    preface_left_ -= std::min(preface_left_, size);
  }

  /// Calls that have begun are still answered.
  void leave() {
    if (std::exchange(leaving_, true)) return;
    was_idle_ = streams_.empty();
    nghttp2_submit_goaway(http2_.get(), NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(http2_.get()), NGHTTP2_NO_ERROR, nullptr,
                          0);
  }

  static bool opens_call(const nghttp2_frame* frame) {
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
  }

  static int on_begin_headers(nghttp2_session* http2, const nghttp2_frame* frame, void* user) {
    if (opens_call(frame)) {
      nghttp2_session_set_stream_user_data(http2, frame->hd.stream_id, &self(user).open(frame->hd.stream_id));
    }
    return 0;
  }

  static int on_header(nghttp2_session* http2, const nghttp2_frame* frame, const std::uint8_t* name,
                       std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                       std::uint8_t /*flags*/, void* /*user*/) {
    if (Stream* stream = stream_of(http2, frame->hd.stream_id); stream != nullptr && opens_call(frame)) {
      stream->unary.add_header(as_text(name, name_size), as_text(value, value_size));
    }
    return 0;
  }

  static int on_data(nghttp2_session* http2, std::uint8_t /*flags*/, std::int32_t id,
                     const std::uint8_t* bytes, std::size_t size, void* /*user*/) {
    if (Stream* stream = stream_of(http2, id)) stream->unary.add_data(as_text(bytes, size));
    return 0;
  }

  static int on_frame(nghttp2_session* http2, const nghttp2_frame* frame, void* user) {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    Stream* stream = stream_of(http2, frame->hd.stream_id);
    if (stream == nullptr) return 0;
    if (opens_call(frame)) stream->unary.end_headers();
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) self(user).end_request(*stream);
    self(user).respond_if_ready(*stream);
    return 0;
  }

  static int on_close(nghttp2_session* http2, std::int32_t id, std::uint32_t /*error*/, void* user) {
    if (Stream* stream = stream_of(http2, id)) {
      stream->id = 0;
      self(user).release_if_done(*stream);
    }
    return 0;
  }

  static ssize_t send_message(nghttp2_session* http2, std::int32_t id, std::uint8_t* space, std::size_t size,
                              std::uint32_t* flags, nghttp2_data_source* source, void* /*user*/) {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    const std::string& message = stream.unary.reply()->text;
    size = message.copy(reinterpret_cast<char*>(space), size, stream.sent);
    stream.sent += size;
    if (stream.sent == message.size()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const nghttp2_nv status = header("grpc-status", "0");
      nghttp2_submit_trailer(http2, id, &status, 1);
    }
    return static_cast<ssize_t>(size);
  }

  Stream& open(std::int32_t id) {
    if (spare_.empty()) spare_.emplace_back(*this);
    streams_.splice(streams_.begin(), spare_, spare_.begin());
    Stream& stream = streams_.front();
    stream.place = streams_.begin();
    stream.id = id;
    stream.responded = false;
    stream.sent = 0;
    stream.began = now_;
    set_deadline(stream, now_ + context_.settings.transfer_timeout);
    return stream;
  }

  void end_request(Stream& stream) {
    stream.unary.end_request();
    if (!stream.unary.owed()) return;
    ++owed_;
    stream.deadline = Steady::time_point::max();
    // A fifth of the caller's time is left for the answer to reach it.
    if (const auto timeout = stream.unary.timeout(); timeout && *timeout < std::chrono::days{1}) {
      set_deadline(stream, stream.began + *timeout * 4 / 5);
    }
  }

  void on_decided(Stream& stream) {
    --owed_;
    if (stream.id != 0) {
      now_ = Steady::now();
      stream.unary.conclude();
      respond_if_ready(stream);
    }
    release_if_done(stream);
    wake_soon();
  }

  void respond_if_ready(Stream& stream) {
    const Reply* reply = stream.unary.reply();
    if (reply == nullptr || std::exchange(stream.responded, true)) return;
    const std::string code = std::to_string(static_cast<int>(reply->code));
    const std::array headers{header(":status", reply->http_status),
                             header("content-type", "application/grpc"), header("grpc-status", code),
                             header("grpc-message", reply->text)};
    if (reply->code == Code::ok) {
      const nghttp2_data_provider message{{.ptr = &stream}, send_message};
      nghttp2_submit_response(http2_.get(), stream.id, headers.data(), 2, &message);
    } else {
      nghttp2_submit_response(http2_.get(), stream.id, headers.data(), headers.size(), nullptr);
    }
    set_deadline(stream, now_ + context_.settings.transfer_timeout);
  }

  /// It is destroyed later, if at all, since this may run within its own callback.
  void release_if_done(Stream& stream) {
    if (stream.id != 0 || stream.unary.owed()) return;
    stream.unary.reset();
    spare_.splice(spare_.begin(), streams_, stream.place);
  }

  void set_deadline(Stream& stream, Steady::time_point deadline) {
    stream.deadline = deadline;
    alarm_ = std::min(alarm_.value_or(deadline), deadline);
  }

  void meet_deadlines() {
    alarm_.reset();
    for (Stream& stream : streams_) {
      if (stream.id == 0 || stream.deadline == Steady::time_point::max()) continue;
      if (stream.deadline > now_) {
        set_deadline(stream, stream.deadline);
      } else if (stream.responded) {
        // The client neither takes its answer nor ends its request.
        nghttp2_submit_rst_stream(http2_.get(), NGHTTP2_FLAG_NONE, stream.id, NGHTTP2_CANCEL);
        stream.deadline = Steady::time_point::max();
      } else {
        // It is overload if Redis answered others in the second half of the wait, and is near enough to have
        // been in time.
        const Steady::duration waited = now_ - stream.began;
        stream.unary.cut_short(context_.store_heard_at > stream.began + waited / 2 &&
                               context_.quickest_answer < waited);
        respond_if_ready(stream);
      }
    }
  }

  Context& context_;
  Allowance allowance_{context_.engine};
  std::list<Stream> streams_;
  std::list<Stream> spare_;
  std::size_t owed_ = 0;
  Http2 http2_;

  std::vector<char> input_ = std::vector<char>(input_bytes);
  std::size_t unread_ = 0;
  Steady::time_point now_;
  std::optional<Steady::time_point> alarm_;

  std::size_t preface_left_ = NGHTTP2_CLIENT_MAGIC_LEN;
  bool broken_ = false;
  bool leaving_ = false;
  bool was_idle_ = false;
};

}  // namespace

std::unique_ptr<Conversation> converse(Context& context) {
  return std::make_unique<GrpcConversation>(context);
}

std::string no_room() {
  constexpr std::string_view empty_settings = "\0\0\0\4\0\0\0\0\0"sv;
  constexpr std::string_view cause = "the server has too many connections";
  // After the low byte of its length: GOAWAY, with no stream taken, and ENHANCE_YOUR_CALM.
  constexpr std::string_view goaway = "\7\0\0\0\0\0\0\0\0\0\0\0\0\x0b"sv;
  return std::string{empty_settings}.append(2, '\0').append(1, 8 + cause.size()).append(goaway).append(cause);
}

}  // namespace penstock::server::grpc
