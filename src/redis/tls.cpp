#include "redis/tls.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <new>
#include <penstock/errors.hpp>
#include <system_error>
#include <utility>

namespace penstock::redis {
namespace {

/// The first error is the cause; the rest say who passed it on.
std::string take_error() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_GET_LIB(error) == ERR_LIB_SYS) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

void require(int result, std::string_view what, const std::string& file) {
  if (result != 1) throw Error(fmt::format("{}: cannot be used as {}: {}", file, what, take_error()));
}

std::shared_ptr<SSL_CTX> load(const Tls::Settings& settings) {
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> owner{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  SSL_CTX* context = owner.get();
  if (context == nullptr) throw Error("TLS cannot be set up: " + take_error());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // Otherwise an encrypted key would have OpenSSL ask at the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });

  if (settings.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else {
    require(SSL_CTX_load_verify_locations(context, settings.ca_file.c_str(), nullptr), "CA certificates",
            settings.ca_file);
  }
  if (!settings.cert_file.empty()) {
    const std::string& key_file = settings.key_file.empty() ? settings.cert_file : settings.key_file;
    require(SSL_CTX_use_certificate_chain_file(context, settings.cert_file.c_str()), "a certificate",
            settings.cert_file);
    require(SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM), "its key", key_file);
    require(SSL_CTX_check_private_key(context), "its key", key_file);
  }
  return owner;
}

/// An IP address is checked against the certificate's addresses, and may not be sent as SNI.
bool expect_peer(SSL* ssl, const std::string& name) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name.c_str()) == 1) return true;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // To OpenSSL an empty name means any, and a leading dot any subdomain.
  return name[0] != '\0' && name[0] != '.' && SSL_set1_host(ssl, name.c_str()) == 1 &&
         SSL_set_tlsext_host_name(ssl, name.c_str()) == 1;
}

}  // namespace

Tls::Tls(Settings settings)
    : settings_(std::move(settings)), read_at_(file_times()), context_(load(settings_)) {}

Tls::Context Tls::context() {
  const std::scoped_lock lock{mutex_};
  if (FileTimes times = file_times(); times != read_at_) {
    read_at_ = std::move(times);
    try {
      context_ = load(settings_);
    } catch (const Error&) {
      // A renewal is half written. Its other half will change the times again.
      return context_;
    }
  }
  return context_;
}

Tls::FileTimes Tls::file_times() const {
  std::error_code absent;
  const auto time_of = [&](const std::string& file) {
    return std::filesystem::is_regular_file(file, absent) ? std::filesystem::last_write_time(file, absent)
                                                          : std::filesystem::file_time_type{};
  };
  return {time_of(settings_.ca_file), time_of(settings_.cert_file), time_of(settings_.key_file)};
}

TlsSession::TlsSession(Tls& tls, const std::string& host) : ssl_(SSL_new(tls.context().get()), SSL_free) {
  if (!ssl_) throw std::bad_alloc();
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl_.get());
  if (!expect_peer(ssl_.get(), tls.settings_.name.empty() ? host : tls.settings_.name)) {
    fault_ = "no certificate can be for that name";
  }
}

void TlsSession::send(std::string_view plain, std::string& wire) {
  unsent_ += plain;
  ERR_clear_error();
  advance(wire);
}

std::string_view TlsSession::receive(std::string_view bytes, std::string& wire) {
  BIO_write(SSL_get_rbio(ssl_.get()), bytes.data(), static_cast<int>(bytes.size()));
  received_.clear();
  ERR_clear_error();
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  while (fault_.empty()) {
    const int size = SSL_read(ssl_.get(), record.data(), record.size());
    if (size <= 0) {
      note_failure(size);
      break;
    }
    received_.append(record.data(), size);
  }
  advance(wire);
  return received_;
}

void TlsSession::advance(std::string& wire) {
  SSL* ssl = ssl_.get();
  if (fault_.empty() && SSL_is_init_finished(ssl) == 0) note_failure(SSL_do_handshake(ssl));
  if (fault_.empty() && SSL_is_init_finished(ssl) == 1 && !unsent_.empty()) {
    // Memory always has room, so the write is whole.
    note_failure(SSL_write(ssl, unsent_.data(), static_cast<int>(unsent_.size())));
    unsent_.clear();
  }
  const std::size_t start = wire.size();
  wire.resize(start + BIO_ctrl_pending(SSL_get_wbio(ssl)));
  BIO_read(SSL_get_wbio(ssl), wire.data() + start, static_cast<int>(wire.size() - start));
}

/// The server's orderly goodbye is no failure: the socket's end follows it.
void TlsSession::note_failure(int result) {
  if (SSL_get_error(ssl_.get(), result) != SSL_ERROR_SSL) return;
  const auto verdict = SSL_get_verify_result(ssl_.get());
  const std::string cause = take_error();
  fault_ = verdict == X509_V_OK ? "TLS failed: " + cause
                                : fmt::format("its certificate cannot be verified: {}",
                                              X509_verify_cert_error_string(verdict));
}

}  // namespace penstock::redis
