#include "report/drawing.h"

#include <spawn.h>
#include <sys/wait.h>

#include <cstdio>
#include <unordered_map>

#include "base/lists.h"
#include "base/output.h"
#include "base/words.h"
#include "ir/text.h"
#include "wire/utf8.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it.

namespace pippin {
namespace {

/// An SVG is XML, which has no control characters, and Graphviz would make them of "&#1;" too.
std::string dot_string(std::string_view text) {
  std::string legal = printable(wire::as_utf8(text));
  for (const char* noncharacter : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"})
    legal = join(split_text(legal, noncharacter), "\xEF\xBF\xBD");
  std::string escaped = "\"";
  for (const char letter : legal) {
    if (letter == '"' || letter == '\\' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
    if (letter == '&') escaped += "amp;";
  }
  return escaped + '"';
}

class Drawing {
 public:
  std::string of(const Model& model) {
    text_ =
        "digraph model {\nnode [shape=box, fontname=Helvetica];\nedge [fontname=Helvetica, "
        "fontsize=10];\n";
    const Values inputs = model.graph.parameters();
    for (size_t i = 0; i < inputs.size(); ++i)
      boxes_[inputs[i]] = box(model.signature.inputs[i].name, "ellipse");
    add_nodes(model.graph);
    for (size_t i = 0; i < model.graph.results.size(); ++i) {
      arrow(model.graph.results[i], box(model.signature.outputs[i].name, "ellipse"));
    }
    return text_ + "}\n";
  }

 private:
  int box(const std::string& label, std::string_view shape) {
    text_ += fmt::format("n{} [label={}, shape={}];\n", ++count_, dot_string(label), shape);
    return count_;
  }

  void arrow(Value from, int to) {
    if (!boxes_.contains(from)) boxes_[from] = box("const", "plaintext");
    text_ += fmt::format("n{} -> n{} [label={}];\n", boxes_[from], to,
                         dot_string(" " + to_string(from.type())));
  }

  /// Constants are listed in the boxes of the nodes that read them.
  void add_nodes(const Graph& graph) {
    for (const auto& node : graph.nodes) {
      if (node->as<Const>() != nullptr) continue;
      constexpr size_t kLongestLine = 100;
      std::string label = node->label() + "\n" + print_op(node->op).substr(0, kLongestLine);
      for (const Value input : node->inputs) {
        if (input.constant() != nullptr) label += fmt::format("\nconst {}", input.type());
      }
      const int own = box(label, "box");
      for (const Value input : node->inputs) {
        if (input && input.constant() == nullptr) arrow(input, own);
      }
      for (const Graph& region : node->regions) add_region(region, own);
      for (const Value output : node->outputs()) boxes_[output] = own;
    }
  }

  void add_region(const Graph& region, int owner) {
    text_ += fmt::format("subgraph cluster{} {{\n", ++count_);
    for (const Value parameter : region.parameters())
      boxes_[parameter] = box("variable", "ellipse");
    add_nodes(region);
    text_ += "}\n";
    for (const Value result : region.results) arrow(result, owner);
  }

  std::string text_;
  int count_ = 0;
  std::unordered_map<Value, int> boxes_;
};

void render(std::string source, const std::string& target) {
  std::string program = "dot";
  std::string format = "-T" + extension_of(target).substr(1);
  std::string output = "-o" + target;
  const std::array<char*, 5> arguments{program.data(), format.data(), output.data(), source.data(),
                                       nullptr};
  pid_t child = 0;
  int status = 0;
  require(posix_spawnp(&child, "dot", nullptr, nullptr, arguments.data(), environ) == 0,
          "a picture needs Graphviz's `dot`; install it, or write a .dot file");
  require(waitpid(child, &status, 0) == child && status == 0,
          "Graphviz's `dot` could not draw the graph");
}

}  // namespace

void draw(const Model& model, const std::string& path) {
  StagedOutput output(path);
  const std::string source = Drawing().of(model);
  if (contains(std::vector<std::string>{".svg", ".png", ".pdf", ".jpg", ".jpeg"},
               extension_of(path))) {
    const std::string source_path = output.path() + ".dot";
    write_file(source_path, source);
    render(source_path, output.path());
    std::remove(source_path.c_str());
  } else {
    write_file(output.path(), source);
  }
  output.commit();
}

}  // namespace pippin
