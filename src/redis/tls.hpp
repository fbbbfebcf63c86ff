// Verified TLS, as bytes in and bytes out.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

struct ssl_ctx_st;
struct ssl_st;

namespace penstock::redis {

/// Whom we trust and who we are. Thread-safe.
class Tls {
 public:
  struct Settings {
    std::string ca_file;  ///< Empty trusts the system's roots.
    std::string cert_file;
    std::string key_file;  ///< Empty if the key is in `cert_file`.
    std::string name;      ///< If given, certificates must be for this, whatever address was dialled.
  };

  /// Throws Error if a file cannot be used.
  explicit Tls(Settings settings);

 private:
  friend class TlsSession;
  using Context = std::shared_ptr<ssl_ctx_st>;
  using FileTimes = std::vector<std::filesystem::file_time_type>;

  /// Reads the files again if they have changed, so that a renewed certificate needs no restart.
  Context context();
  [[nodiscard]] FileTimes file_times() const;

  Settings settings_;
  std::mutex mutex_;
  FileTimes read_at_;
  Context context_;
};

/// The client's side of one connection. Each call appends to `wire` what must go to the server.
class TlsSession {
 public:
  TlsSession(Tls& tls, const std::string& host);

  /// What is sent before the server has proved who it is waits until it has.
  void send(std::string_view plain, std::string& wire);
  /// Returns what the bytes decrypt to, valid until the next call.
  std::string_view receive(std::string_view bytes, std::string& wire);
  /// Empty unless the session has failed.
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  void advance(std::string& wire);
  void note_failure(int result);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  std::string unsent_;
  std::string received_;
  std::string fault_;
};

}  // namespace penstock::redis
