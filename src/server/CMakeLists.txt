file(READ http/openapi.json openapi)
string(CONFIGURE "${openapi}" openapi @ONLY)
file(CONFIGURE OUTPUT openapi.json.inc CONTENT [[R"json(@openapi@)json"]] @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/openapi.json)

penstock_layer(server
  SOURCES
    ad_hoc_policies.cpp address.cpp answers.cpp protocol.cpp server.cpp session.cpp token.cpp worker.cpp
    envoy/call.cpp envoy/json.cpp envoy/messages.cpp envoy/protobuf.cpp
    grpc/conversation.cpp grpc/unary.cpp
    http/conversation.cpp http/exchange.cpp http/gate.cpp http/guard.cpp http/input.cpp http/request.cpp
    http/response.cpp
    resp/conversation.cpp resp/handshake.cpp resp/pipeline.cpp resp/reader.cpp resp/transaction.cpp
  PUBLIC penstock_engine
  PRIVATE OpenSSL::Crypto PkgConfig::nghttp2 nlohmann_json::nlohmann_json simdjson::simdjson)
target_include_directories(penstock_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(penstock_server SYSTEM PRIVATE ${protozero})
