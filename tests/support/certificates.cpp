#include "support/certificates.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "support/process.hpp"

namespace penstock::support {

Authority::Authority() : own_(make({})) {}

Identity Authority::issue(std::string_view names) {
  return make({"-CA", own_.certificate, "-CAkey", own_.key, "-addext", "basicConstraints=CA:FALSE", "-addext",
               fmt::format("subjectAltName={}", names)});
}

std::vector<std::string> Authority::redis_arguments(std::string_view names, bool checks_clients) {
  const Identity server = issue(names);
  return {"--tls-cert-file",    server.certificate,
          "--tls-key-file",     server.key,
          "--tls-ca-cert-file", own_.certificate,
          "--tls-auth-clients", checks_clients ? "yes" : "no",
          "--tls-replication",  "yes",
          "--tls-cluster",      "yes"};
}

Identity Authority::make(const std::vector<std::string>& arguments) {
  const std::string stem = directory_.path() / std::to_string(++made_);
  Identity made{stem + ".crt", stem + ".key"};
  std::vector<std::string> command{"openssl", "req", "-x509", "-nodes", "-days", "1"};
  command.insert(command.end(), {"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"});
  command.insert(command.end(),
                 {"-subj", fmt::format("/O={} {}", directory_.path().filename().string(), made_)});
  command.insert(command.end(), {"-out", made.certificate, "-keyout", made.key});
  command.insert(command.end(), arguments.begin(), arguments.end());
  if (const Finished done = run(command); done.status != 0) throw std::runtime_error("openssl: " + done.err);
  return made;
}

}  // namespace penstock::support
