#include "rules/yaml_tree.hpp"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "text/quote.hpp"

namespace penstock::rules::yaml {
namespace {

using Kind = Node::Kind;

constexpr std::size_t max_depth = 32;
/// Roughly bytes, with every alias written out: a small file must not stand for a huge one.
constexpr std::size_t max_expanded_size = std::size_t{64} << 20U;
constexpr std::size_t size_of_a_node = 16;
constexpr int max_documents = 16;

int line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

class TreeBuilder : public YAML::EventHandler {
 public:
  std::shared_ptr<const Node> root = std::make_shared<Node>();

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp reports empty documents without end when it meets a stray comma.
    if (++documents_ > max_documents) throw Fault(line_of(mark), "this is not valid YAML: unexpected text");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Kind::null, mark, anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    // `plan: !free` is a tag and an empty value to YAML, which is never what was meant.
    if (tag.size() > 1 && tag.front() == '!') {
      throw Fault(line_of(mark), fmt::format("{} is a YAML tag; conditions have no negation", quote(tag)));
    }
    open(Kind::scalar, mark, anchor);
    open_.back().node.text = value;
    open_.back().node.plain = tag == "?";
    grow(value.size(), mark);
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Fault(line_of(mark), "an alias cannot stand inside its own anchor");
    grow(found->second.size, mark);
    attach(found->second.node);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::size_t size_before = 0;
    std::shared_ptr<const Node> key{};
    absl::flat_hash_map<std::string, int> key_lines{};
    std::vector<std::shared_ptr<const Node>> merged{};
  };
  struct Anchored {
    std::shared_ptr<const Node> node;
    std::size_t size = 0;
  };

  void grow(std::size_t size, const YAML::Mark& mark) {
    size_ += size;
    if (size_ > max_expanded_size) throw Fault(line_of(mark), "the rules expand to more than 64 MiB");
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == max_depth) throw Fault(line_of(mark), "this is nested more than 32 deep");
    open_.push_back({.node = {.kind = kind, .line = line_of(mark)}, .anchor = anchor, .size_before = size_});
    grow(size_of_a_node, mark);
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (const auto& source : done.merged) {
      if (source->kind != Kind::map) throw Fault(done.node.line, "<< takes a map, or a list of maps");
      for (const Node::Field& field : source->fields) {
        if (done.key_lines.emplace(field.key, field.line).second) done.node.fields.push_back(field);
      }
    }
    const auto node = std::make_shared<const Node>(std::move(done.node));
    if (done.anchor != YAML::NullAnchor) anchors_[done.anchor] = {node, size_ - done.size_before};
    attach(node);
  }

  void attach(const std::shared_ptr<const Node>& node) {
    if (open_.empty()) {
      attach_root(node);
    } else if (Open& parent = open_.back(); parent.node.kind == Kind::list) {
      parent.node.items.push_back(node);
    } else if (!parent.key) {
      parent.key = node;
    } else {
      attach_field(parent, *std::exchange(parent.key, nullptr), node);
    }
  }

  void attach_root(const std::shared_ptr<const Node>& node) {
    if (node->kind == Kind::null) return;
    if (root->kind != Kind::null) throw Fault(node->line, "a second YAML document begins; a file holds one");
    root = node;
  }

  static void attach_field(Open& map, const Node& key, const std::shared_ptr<const Node>& value) {
    if (key.kind != Kind::scalar) throw Fault(key.line, "a key must be a word");
    if (const auto [first, fresh] = map.key_lines.emplace(key.text, key.line); !fresh) {
      throw Fault(key.line,
                  fmt::format("{} is repeated from line {}; keep one", quote(key.text), first->second));
    }
    if (key.text == "<<") {
      map.merged = value->kind == Kind::list ? value->items : std::vector{value};
    } else {
      map.node.fields.push_back({key.text, key.line, value});
    }
  }

  std::vector<Open> open_;
  absl::flat_hash_map<YAML::anchor_t, Anchored> anchors_;
  std::size_t size_ = 0;
  int documents_ = 0;
};

}  // namespace

std::shared_ptr<const Node> parse(std::string text) {
  // yaml-cpp does not know that a lone CR ends a line.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  // It also lets a quote that is never closed swallow the rest of the file, if that ends with a line end.
  const std::size_t last = text.find_last_not_of(" \t");
  if (last != std::string::npos && text[last] == '\n' && text.find('\0') == std::string::npos) {
    text.erase(last + 1).push_back('#');
  }
  std::istringstream stream{text};
  TreeBuilder builder;
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    std::string_view hint;
    if (error.msg.find("anchor") != std::string::npos || error.msg.find("alias") != std::string::npos) {
      hint = "; a value that begins with * needs quotes";
    } else if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      hint = "; a quote is never closed";
    } else if (text.find("\n\t") != std::string::npos) {
      hint = "; indent with spaces, not tabs";
    }
    throw Fault(line_of(error.mark), fmt::format("this is not valid YAML: {}{}", error.msg, hint));
  }
  return builder.root;
}

}  // namespace penstock::rules::yaml
