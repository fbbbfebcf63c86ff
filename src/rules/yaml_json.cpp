#include "rules/yaml_json.hpp"

#include <nlohmann/json.hpp>

#include "text/ascii.hpp"

namespace penstock::rules::yaml {
namespace {

void add_string(std::string& out, const std::string& text, int line) {
  try {
    out += nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    throw Fault(line, "this text is not UTF-8, so it cannot be sent as JSON; save the file as UTF-8");
  }
}

void add_scalar(std::string& out, const Node& node) {
  if (node.plain && same_words(node.text, "true")) {
    out += "true";
  } else if (node.plain && same_words(node.text, "false")) {
    out += "false";
  } else if (node.plain && nlohmann::json::parse(node.text, nullptr, false).is_number()) {
    out += node.text;
  } else {
    add_string(out, node.text, node.line);
  }
}

void add(std::string& out, const Node& node) {
  switch (node.kind) {
    case Node::Kind::null:
      out += "null";
      return;
    case Node::Kind::scalar:
      add_scalar(out, node);
      return;
    case Node::Kind::list:
      out += '[';
      for (const auto& item : node.items) {
        if (&item != node.items.data()) out += ',';
        add(out, *item);
      }
      out += ']';
      return;
    case Node::Kind::map:
      out += '{';
      for (const Node::Field& field : node.fields) {
        if (&field != node.fields.data()) out += ',';
        add_string(out, field.key, field.line);
        add(out += ':', *field.value);
      }
      out += '}';
  }
}

}  // namespace

std::string to_json(const Node& node) {
  std::string json;
  add(json, node);
  return json;
}

}  // namespace penstock::rules::yaml
