#include "redis/access.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <penstock/errors.hpp>

#include "redis/tls.hpp"

namespace penstock::redis {
namespace {

/// Redis hangs up on a longer word from a client that it has not let in.
constexpr std::size_t max_password_bytes = 16384;

/// The file's first line, or nothing.
std::string read_password(const std::string& file) {
  std::string text(max_password_bytes, '\0');
  std::ifstream stream{file, std::ios::binary};
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  return text.substr(0, text.find_first_of("\r\n"));
}

Credentials credentials_of(std::string_view whose, Credentials given) {
  if (given.password_file.empty()) return given;
  if (!given.password.empty()) throw Error(fmt::format("{} password is given both in a file and not", whose));
  given.password = read_password(given.password_file);
  if (given.password.empty()) {
    throw Error(fmt::format("{}: {} password cannot be read from it", given.password_file, whose));
  }
  return given;
}

std::shared_ptr<Tls> tls_for(const Url& url, const Options& options) {
  const Tls::Settings settings{options.redis_ca_file, options.redis_cert_file, options.redis_key_file,
                               options.redis_tls_name};
  if (settings.cert_file.empty() && !settings.key_file.empty()) {
    throw Error("a client's key for Redis is given without its certificate");
  }
  if (url.tls) return std::make_shared<Tls>(settings);
  if (!(settings.ca_file + settings.cert_file + settings.name).empty()) {
    throw Error("TLS settings are given, but the Redis URL is for plain text; begin it with rediss");
  }
  return nullptr;
}

}  // namespace

std::string Credentials::current_password() const {
  // A pipe cannot be read again.
  std::error_code absent;
  const std::string fresh =
      std::filesystem::is_regular_file(password_file, absent) ? read_password(password_file) : "";
  return fresh.empty() ? password : fresh;
}

Access::Access(const Options& options)
    : url(Url::parse(options.redis)), tls(tls_for(url, options)), timeout(options.store_timeout) {
  if (!url.password.empty() && !(options.redis_password + options.redis_password_file).empty()) {
    throw Error("Redis's password is given both in the URL and apart; for a user alone, write user:@host");
  }
  credentials = credentials_of(
      "Redis's", {url.user, url.password + options.redis_password, options.redis_password_file});
  sentinel_credentials = credentials_of(
      "the Sentinels'", {options.sentinel_user, options.sentinel_password, options.sentinel_password_file});
  if (!url.has_sentinels() && !(sentinel_credentials.user + sentinel_credentials.password).empty()) {
    throw Error("credentials for Sentinels are given, but the Redis URL does not begin with redis+sentinel");
  }
}

}  // namespace penstock::redis
