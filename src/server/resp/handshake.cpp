#include "server/resp/handshake.hpp"

#include <fmt/core.h>

#include <optional>

#include "rules/quantities.hpp"
#include "server/token.hpp"
#include "text/ascii.hpp"

namespace penstock::server::resp {
namespace {

/// The first Redis with HELLO. Clients choose what to send by it.
constexpr std::string_view redis_version = "6.0.0";
constexpr std::string_view needs_token = "NOAUTH send the token with AUTH";

void ping(Words arguments, Writer reply) {
  if (arguments.empty()) {
    reply.status("PONG");
  } else {
    reply.text(arguments.front());
  }
}

void client(Words arguments, Writer reply) {
  if (!arguments.empty() && (same_words(arguments[0], "SETNAME") || same_words(arguments[0], "SETINFO"))) {
    reply.status("OK");
  } else {
    reply.error("ERR unknown subcommand; CLIENT takes SETNAME and SETINFO");
  }
}

/// redis-benchmark warns unless it learns these two.
void config(Words arguments, Writer reply) {
  if (arguments.size() != 2 || !same_words(arguments[0], "GET")) {
    reply.error("ERR unknown subcommand; CONFIG takes GET and one name");
  } else if (arguments[1] == "save" || arguments[1] == "appendonly") {
    reply.map(1).text(arguments[1]).text(arguments[1] == "save" ? "" : "no");
  } else {
    reply.map(0);
  }
}

void info(Writer reply) {
  reply.text(
      fmt::format("# Server\r\nserver_name:penstock\r\nredis_version:{}\r\nredis_mode:standalone\r\n\r\n"
                  "# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n",
                  redis_version));
}

}  // namespace

bool Handshake::answer(Words words, std::string& out) {
  const auto is = [&](std::string_view name) { return same_words(words.front(), name); };
  const Words arguments = words.subspan(1);
  Writer reply{out, version_};
  if (is("HELLO")) {
    hello(arguments, out);
  } else if (is("AUTH")) {
    if (arguments.empty() || arguments.size() > 2) {
      reply.error("ERR write AUTH [user] token");
    } else if (authenticate(arguments.back(), reply)) {
      reply.status("OK");
    }
  } else if (!admitted_) {
    reply.error(needs_token);
  } else if ((is("PING") && arguments.size() <= 1) || (is("ECHO") && arguments.size() == 1)) {
    ping(arguments, reply);
  } else if (is("PING") || is("ECHO")) {
    reply.error("ERR wrong number of arguments");
  } else if (is("SELECT")) {
    select(arguments, reply);
  } else if (is("CLIENT")) {
    client(arguments, reply);
  } else if (is("CONFIG")) {
    config(arguments, reply);
  } else if (is("INFO")) {
    info(reply);
  } else {
    return false;
  }
  return true;
}

void Handshake::hello(Words arguments, std::string& out) {
  Writer refusal{out, version_};
  if (!arguments.empty() && arguments[0] != "2" && arguments[0] != "3") {
    refusal.error("NOPROTO the protocol is 2 or 3");
    return;
  }
  for (std::size_t at = 1; at < arguments.size(); at += 2) {
    if (same_words(arguments[at], "AUTH") && at + 2 < arguments.size()) {
      if (!authenticate(arguments[++at + 1], refusal)) return;
    } else if (!same_words(arguments[at], "SETNAME") || at + 1 == arguments.size()) {
      refusal.error("ERR write HELLO [2|3 [AUTH user token] [SETNAME name]]");
      return;
    }
  }
  if (!admitted_) {
    refusal.error(needs_token);
    return;
  }
  if (!arguments.empty()) version_ = arguments[0] == "3" ? Version::resp3 : Version::resp2;
  Writer reply{out, version_};
  reply.map(7).text("server").text("penstock").text("version").text(redis_version);
  reply.text("proto").integer(static_cast<int>(version_)).text("id").integer(1);
  reply.text("mode").text("standalone").text("role").text("master").text("modules").array(0);
}

void Handshake::select(Words arguments, Writer reply) {
  const std::optional<std::int64_t> number =
      arguments.size() == 1 ? rules::parse_cost(arguments[0]) : std::nullopt;
  if (!number) {
    reply.error("ERR SELECT takes the number of a database");
    return;
  }
  database_ = *number;
  reply.status("OK");
}

bool Handshake::authenticate(std::string_view password, Writer reply) {
  if (!token_.empty() && !is_token(password, token_)) {
    reply.error("WRONGPASS the token is wrong");
    return false;
  }
  admitted_ = true;
  return true;
}

}  // namespace penstock::server::resp
