#include "server/envoy/protobuf.hpp"

#include <penstock/errors.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace penstock::server::envoy {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

// A field is known by its number and its wire type together. Any other is skipped.
constexpr std::uint32_t number(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t bytes(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

std::string_view text_of(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

void read_entry(pbf_reader message, Request& request) {
  std::string_view key;
  std::string_view value;
  while (message.next()) {
    if (message.tag_and_type() == bytes(1)) {
      key = text_of(message);
    } else if (message.tag_and_type() == bytes(2)) {
      value = text_of(message);
    } else {
      message.skip();
    }
  }
  request.add_entry(key, value);
}

std::uint64_t number_in(pbf_reader message, std::uint32_t field) {
  std::uint64_t value = 0;
  while (message.next(field, protozero::pbf_wire_type::varint)) value = message.get_uint64();
  return value;
}

void read_descriptor(pbf_reader message, Request& request) {
  Descriptor& descriptor = request.add_descriptor();
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1):
        read_entry(message.get_message(), request);
        break;
      case bytes(2): {
        const pbf_reader limit = message.get_message();
        descriptor.override_limit = {static_cast<std::uint32_t>(number_in(limit, 1)),
                                     static_cast<std::uint32_t>(number_in(limit, 2))};
        break;
      }
      case bytes(3):
        descriptor.hits_addend = number_in(message.get_message(), 1);
        break;
      case number(4):
        descriptor.is_negative_hits = message.get_uint64() != 0;
        break;
      default:
        message.skip();
    }
  }
}

int code_of(bool over_limit) { return over_limit ? 2 : 1; }

void write_status(pbf_writer message, const DescriptorStatus& status) {
  message.add_enum(1, code_of(status.over_limit));
  if (status.current_limit) {
    pbf_writer limit{message, 2};
    // Even when it is zero, as the writer drops a message without fields.
    limit.add_uint32(1, status.current_limit->requests_per_unit);
    limit.add_uint32(2, status.current_limit->unit);
    if (!status.current_limit->name.empty()) limit.add_string(3, status.current_limit->name);
  }
  if (status.limit_remaining > 0) message.add_uint32(3, status.limit_remaining);
  if (status.current_limit) pbf_writer{message, 4}.add_int64(1, status.until_reset.count());
}

}  // namespace

std::optional<std::string> read_protobuf(std::string_view encoded, Request& request) {
  request.clear();
  try {
    for (pbf_reader message{encoded.data(), encoded.size()}; message.next();) {
      switch (message.tag_and_type()) {
        case bytes(1):
          request.domain = text_of(message);
          break;
        case bytes(2):
          read_descriptor(message.get_message(), request);
          break;
        case number(3):
          request.hits_addend = message.get_uint32();
          break;
        default:
          message.skip();
      }
    }
  } catch (const protozero::exception&) {
    return "the message is not a RateLimitRequest";
  } catch (const RequestError& error) {
    return error.what();
  }
  return std::nullopt;
}

void append_protobuf(std::string& out, const Response& response) {
  pbf_writer message{out};
  message.add_enum(1, code_of(response.over_limit));
  for (const DescriptorStatus& status : response.statuses) write_status({message, 2}, status);
}

}  // namespace penstock::server::envoy
