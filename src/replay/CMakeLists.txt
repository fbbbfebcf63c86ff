penstock_layer(replay
  SOURCES
    decision_file.cpp json_report.cpp pending_reports.cpp refused_keys.cpp replay.cpp tally.cpp text_report.cpp
    timeline.cpp
    trace/access_log.cpp trace/column_names.cpp trace/decimal.cpp trace/http_fields.cpp trace/json_log.cpp
    trace/line_reader.cpp trace/outcome.cpp trace/row_splitter.cpp trace/skipped_lines.cpp trace/table.cpp
    trace/time_order.cpp trace/timestamp.cpp trace/trace.cpp
  PUBLIC penstock_engine ZLIB::ZLIB
  PRIVATE absl::time nlohmann_json::nlohmann_json simdjson::simdjson)
