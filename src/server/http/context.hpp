#pragma once

#include "server/context.hpp"
#include "server/http/gate.hpp"
#include "server/http/guard.hpp"
#include "server/http/input.hpp"

namespace penstock::server::http {

/// A thread's context, with what only HTTP needs.
struct Context : server::Context {
  using server::Context::Context;

  Guard guard{settings, ListenAddress::parse(settings.http).reach};
  InputReader reader;
  GateReader gate;
};

}  // namespace penstock::server::http
