#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <map>

#include "ir/text.h"

namespace pippin {
namespace {

constexpr int kDeepestNesting = 64;

class Parser {
 public:
  Parser(std::string_view text, std::span<const OpInfo* const> ops, const Folder* folder)
      : text_(text), ops_(ops), builder_(folder) {}

  Graph parse() {
    try {
      for (const auto& [name, type] : parameters()) values_[name] = builder_.parameter(type, name);
      const Values results = body();
      require(peek() == '\0', "there is text after the graph");
      return builder_.finish(results);
    } catch (const Error& error) {
      const auto line = 1 + std::count(text_.begin(), text_.begin() + position_, '\n');
      throw error.at(fmt::format("line {}", line));
    }
  }

 private:
  using Definitions = std::vector<std::pair<std::string, Type>>;

  char peek() {
    position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
    return position_ < text_.size() ? text_[position_] : '\0';
  }

  bool accept(char sign) {
    if (peek() != sign) return false;
    ++position_;
    return true;
  }

  void expect(char sign) { require(accept(sign), "expected '{}'", sign); }

  std::string word(std::string_view signs = "_.") {
    peek();
    const size_t start = position_;
    while (position_ < text_.size() &&
           (std::isalnum(static_cast<unsigned char>(text_[position_])) != 0 ||
            signs.find(text_[position_]) != std::string_view::npos)) {
      ++position_;
    }
    require(position_ > start, "expected a name or a number");
    return std::string(text_.substr(start, position_ - start));
  }

  /// Items separated by commas, between the two signs of `brackets`.
  template <class Item>
  auto list(std::string_view brackets, const Item& item) -> std::vector<decltype(item())> {
    require(++depth_ <= kDeepestNesting, "the text is nested too deeply");
    std::vector<decltype(item())> items;
    expect(brackets[0]);
    while (!accept(brackets[1])) {
      if (!items.empty()) expect(',');
      items.push_back(item());
    }
    --depth_;
    return items;
  }

  template <class T>
  T parsed() {
    T value{};
    read(&value);
    return value;
  }

  void read(int64_t* value) {
    const std::string sign(accept('-') ? 1 : 0, '-');
    const std::string digits = sign + word();
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, *value);
    require(error == std::errc() && stop == end, "'{}' is not an integer", digits);
  }

  void read(double* value) {
    const std::string digits = word(".+-");
    char* stop = nullptr;
    *value = std::strtod(digits.c_str(), &stop);
    require(*stop == '\0', "'{}' is not a number", digits);
  }

  void read(bool* value) {
    const std::string name = word();
    require(name == "true" || name == "false", "expected true or false, got '{}'", name);
    *value = name == "true";
  }

  void read(std::string* value) {
    expect('"');
    value->clear();
    for (; position_ < text_.size() && text_[position_] != '"'; ++position_) {
      if (text_[position_] == '\\' && position_ + 1 < text_.size()) ++position_;
      *value += text_[position_];
    }
    expect('"');
  }

  static DType dtype_named(const std::string& name) {
    const std::optional<DType> dtype = parse_dtype(name);
    require(dtype, "'{}' is not a type", name);
    return *dtype;
  }

  void read(DType* value) { *value = dtype_named(word()); }

  void read(EnumRef choice) {
    const std::string name = word();
    const auto found = std::find(choice.names->begin(), choice.names->end(), name);
    require(found != choice.names->end(), "'{}' is not one of {}", name, *choice.names);
    *choice.value = static_cast<uint8_t>(found - choice.names->begin());
  }

  template <class T>
  void read(std::vector<T>* values) {
    *values = list("[]", [&] { return parsed<T>(); });
  }

  void read(Constant* value) {
    const auto dtype = parsed<DType>();
    const auto shape = parsed<Ints>();
    if (dtype == DType::kString) {
      *value = Tensor::from_strings(shape, list("{}", [&] { return parsed<std::string>(); }));
    } else if (is_float(dtype)) {
      *value = Tensor::of(shape, list("{}", [&] { return parsed<double>(); })).cast(dtype);
    } else {
      *value = Tensor::of(shape, list("{}", [&] { return parsed<int64_t>(); })).cast(dtype);
    }
  }

  void read(Type* type) {
    const std::string name = word();
    if (name == "unknown") return;
    if (peek() == '<') {
      const bool is_map = name == "map";
      DType key = DType::kInt64;
      size_t count = 0;
      const Types held = list("<>", [&] {
        if (!is_map || count++ > 0) return parsed<Type>();
        read(&key);
        return Type();
      });
      require(held.size() == (is_map ? 2 : 1), "{} holds one type", name);
      require(is_map || name == "sequence" || name == "optional", "'{}' is not a type", name);
      if (is_map) *type = Type::map(key, held.back());
      if (name == "sequence") *type = Type::sequence(held.back());
      if (name == "optional") *type = Type::optional(held.back());
    } else if (text_.substr(position_).starts_with("[*]")) {
      position_ += 3;
      *type = Type::unranked(dtype_named(name));
    } else {
      *type = Type(dtype_named(name), list("[]", [&] { return sum(); }));
    }
  }

  Dim sum() {
    Dim total;
    int64_t sign = accept('-') ? -1 : 1;
    while (true) {
      Dim term = factor();
      while (accept('*')) term = term * factor();
      total = total + term * sign;
      require(total.complexity() <= kDeepestNesting, "a size is too complex");
      sign = accept('-') ? -1 : 1;
      if (sign > 0 && !accept('+')) return total;
    }
  }

  Dim factor() {
    if (accept('?')) return Dim::fresh();
    if (std::isdigit(static_cast<unsigned char>(peek())) != 0) return parsed<int64_t>();
    const std::string name = word();
    if (peek() != '(') return Dim::symbol(name);
    const Dims operands = list("()", [&] { return sum(); });
    require(operands.size() == 2, "{} takes two sizes", name);
    if (name == "div") return floor_div(operands[0], operands[1]);
    if (name == "min") return min(operands[0], operands[1]);
    if (name == "max") return max(operands[0], operands[1]);
    require(name == "broadcast", "'{}' is not a function of sizes", name);
    return broadcast(operands[0], operands[1]);
  }

  std::pair<std::string, Type> definition() {
    expect('%');
    std::string name = word();
    return {name, accept(':') ? parsed<Type>() : Type()};
  }

  Definitions parameters() {
    return list("()", [&] { return definition(); });
  }

  Value mention() {
    if (accept('_')) return {};
    expect('%');
    const std::string name = word();
    require(values_.contains(name), "%{} is not defined", name);
    return values_[name];
  }

  Graph region() {
    const Definitions definitions = parameters();
    Types types;
    for (const auto& [name, type] : definitions) types.push_back(type);
    const std::map<std::string, Value> outer = values_;
    Graph graph = builder_.region(types, [&](const Values& arguments) {
      for (size_t i = 0; i < arguments.size(); ++i) values_[definitions[i].first] = arguments[i];
      return body();
    });
    values_ = outer;
    return graph;
  }

  Op with_attributes(Op op) {
    while (std::isalpha(static_cast<unsigned char>(peek())) != 0) {
      const size_t start = position_;
      const std::string name = word();
      if (!accept('=')) {
        position_ = start;
        break;
      }
      bool known = false;
      op = op.edited([&](const FieldRef& field) {
        if (field.name != name) return;
        known = true;
        std::visit([&](auto target) { read(target); }, field.target);
      });
      require(known, "{} has no attribute '{}'", op.name(), name);
    }
    return op;
  }

  void node() {
    Definitions definitions{definition()};
    while (accept(',')) definitions.push_back(definition());
    expect('=');
    const std::string name = word();
    const auto info = std::find_if(ops_.begin(), ops_.end(),
                                   [&](const OpInfo* known) { return known->name == name; });
    require(info != ops_.end(), "'{}' is not an op", name);
    const Values inputs = list("()", [&] { return mention(); });
    const Op op = with_attributes(Op(**info));
    std::vector<Graph> regions;
    while (peek() == '(') regions.push_back(region());
    require(regions.empty() || op.info().rebuild != nullptr, "{} has no regions", name);
    const Values results = builder_.add_node(op, inputs, std::move(regions));
    require(results.size() == definitions.size(), "{} has {} results", name, results.size());
    for (size_t i = 0; i < results.size(); ++i) values_[definitions[i].first] = results[i];
  }

  Values body() {
    expect('{');
    while (peek() == '%') node();
    require(word() == "return", "expected a node or 'return'");
    Values results;
    while (!accept('}')) {
      if (!results.empty()) expect(',');
      results.push_back(mention());
      require(results.back(), "a result is missing");
    }
    return results;
  }

  std::string_view text_;
  size_t position_ = 0;
  int depth_ = 0;
  std::span<const OpInfo* const> ops_;
  Builder builder_;
  std::map<std::string, Value> values_;
};

}  // namespace

Graph parse_graph(std::string_view text, std::span<const OpInfo* const> ops, const Folder* folder) {
  return Parser(text, ops, folder).parse();
}

}  // namespace pippin
