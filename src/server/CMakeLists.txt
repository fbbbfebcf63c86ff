penstock_layer(server
  SOURCES
    address.cpp server.cpp session.cpp worker.cpp
    http/conversation.cpp http/exchange.cpp http/guard.cpp http/input.cpp http/request.cpp http/response.cpp
  PUBLIC penstock_engine
  PRIVATE OpenSSL::Crypto nlohmann_json::nlohmann_json simdjson::simdjson)
