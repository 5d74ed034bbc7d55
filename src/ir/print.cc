#include <algorithm>
#include <cctype>
#include <iomanip>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "ir/text.h"

namespace pippin {
namespace {

std::string quote(const std::string& text) {
  std::ostringstream out;
  out << std::quoted(text);
  return out.str();
}

std::vector<std::string> quote(std::vector<std::string> texts) {
  for (std::string& text : texts) text = quote(text);
  return texts;
}

std::string print_elements(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return join(quote(tensor.to_strings()), ",");
  if (tensor.dtype() == DType::kFloat64) return join(tensor.to_doubles(), ",");
  if (is_float(tensor.dtype())) return join(tensor.to_vector<float>(), ",");
  return join(tensor.to_ints(), ",");
}

struct FieldPrinter {
  int64_t most_elements;

  template <class T>
  std::string operator()(T* value) const {
    return fmt::format("{}", *value);
  }
  std::string operator()(std::string* text) const { return quote(*text); }
  std::string operator()(std::vector<std::string>* texts) const {
    return fmt::format("{}", quote(*texts));
  }
  std::string operator()(EnumRef choice) const { return choice.names->at(*choice.value); }
  std::string operator()(Constant* value) const {
    return fmt::format("{}{}{{{}}}", value->dtype(), value->shape(),
                       value->size() > most_elements ? "..." : print_elements(value->load()));
  }
};

std::string print_attributes(const Op& op, int64_t most_elements) {
  const Op plain(op.info());
  const std::vector<FieldRef> defaults = plain.fields();
  const std::vector<FieldRef> fields = op.fields();
  const FieldPrinter printer{most_elements};
  std::string text;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string value = std::visit(printer, fields[i].target);
    const bool telling = fields[i].name == "kind" || op.as<Const>() != nullptr;
    if (telling || value != std::visit(printer, defaults[i].target)) {
      text += fmt::format(" {}={}", fields[i].name, value);
    }
  }
  return text;
}

bool is_word(const std::string& name) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name.front())) != 0 &&
         std::all_of(name.begin(), name.end(), is_letter);
}

class Printer {
 public:
  explicit Printer(int64_t most_elements) : most_elements_(most_elements) {}

  std::string print(const Graph& graph, const std::string& indent) {
    std::string text = fmt::format("({}) {{\n", define(graph.parameters()));
    for (const auto& node : graph.nodes) {
      text += fmt::format("{}  {} = ", indent, define(node->outputs()));
      text += fmt::format("{}({})", node->op.name(), mention(node->inputs));
      text += print_attributes(node->op, most_elements_);
      for (const Graph& region : node->regions)
        text.append(" ").append(print(region, indent + "  "));
      text += '\n';
    }
    return text + fmt::format("{0}  return {1}\n{0}}}", indent, mention(graph.results));
  }

 private:
  std::string define(const Values& values) {
    std::vector<std::string> parts;
    for (const Value value : values) {
      const std::string& given = value.data().name;
      const bool named =
          value.producer() == nullptr && is_word(given) && taken_.insert(given).second;
      const std::string name = "%" + (named ? given : std::to_string(unnamed_++));
      names_[value] = name;
      const bool evident = value.constant() != nullptr;
      parts.push_back(evident ? name : fmt::format("{}: {}", name, value.type()));
    }
    return join(parts);
  }

  std::string mention(const Values& values) const {
    std::vector<std::string> parts;
    for (const Value value : values) parts.push_back(value ? names_.at(value) : "_");
    return join(parts);
  }

  int64_t most_elements_;
  int64_t unnamed_ = 0;
  std::unordered_map<Value, std::string> names_;
  std::unordered_set<std::string> taken_;
};

}  // namespace

std::string print_graph(const Graph& graph, int64_t most_elements) {
  return Printer(most_elements).print(graph, "") + "\n";
}

std::string print_op(const Op& op, int64_t most_elements) {
  return std::string(op.name()) + print_attributes(op, most_elements);
}

}  // namespace pippin
