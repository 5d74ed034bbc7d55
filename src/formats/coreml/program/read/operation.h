// One op of an ML Program, as its importer sees it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "ir/builder.h"

namespace pippin::coreml {

class Operation {
 public:
  struct Argument {
    Values values;
    bool is_constant = true;  ///< By the file's word, not because Pippin could fold it.
    bool is_cast_constant = false;
    Type declared = {};  ///< Of the last value, unless that is given in place.
  };
  /// Adds the nodes of one of the op's blocks, given its inputs.
  using BlockReader = std::function<Values(size_t index, const Values& inputs)>;

  Builder& b;
  std::string type;
  int spec;  ///< The specification version of the function's opset.
  std::map<std::string, Argument, std::less<>> arguments = {};
  Types declared = {};  ///< Of the results. Unknown for a list or a dictionary.
  BlockReader block = {};

  /// What the importer has done so far.
  struct Log {
    std::vector<std::string> read;
    bool widened = false;
  };
  mutable Log log = {};

  bool has(std::string_view name) const { return arguments.contains(name); }
  /// Marks an argument that has no effect on the result.
  void ignore(std::string_view name) const { log.read.emplace_back(name); }

  Values inputs(std::string_view name) const;
  Value input(std::string_view name) const;
  /// Null if the argument is left out.
  Value optional(std::string_view name) const { return has(name) ? input(name) : Value(); }
  /// As fp32 if it is fp16. The reader then rounds the op's results, once.
  Value wide(std::string_view name) const;
  Value optional_wide(std::string_view name) const { return has(name) ? wide(name) : Value(); }
  /// As int64, which the IR's sizes are.
  Value sizes(std::string_view name) const;

  /// Constants. Without a fallback the argument is required.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback ? 1 : 0) != 0;
  }
  std::string text(std::string_view name, const char* fallback = nullptr) const;
  Ints ints(std::string_view name) const;
  Ints ints(std::string_view name, const Ints& fallback) const {
    return has(name) ? ints(name) : fallback;
  }
  /// A type that a string such as "fp16" names.
  DType dtype(std::string_view name, const char* fallback = nullptr) const;
};

/// How one type of op is read. Most have one result.
class Importer {
 public:
  Importer(std::string_view type, Value (*one)(const Operation&)) : type_(type), one_(one) {}
  Importer(std::string_view type, Values (*many)(const Operation&)) : type_(type), many_(many) {}

  std::string_view type() const { return type_; }
  Values operator()(const Operation& op) const {
    return one_ != nullptr ? Values{one_(op)} : many_(op);
  }

 private:
  std::string_view type_;
  Value (*one_)(const Operation&) = nullptr;
  Values (*many_)(const Operation&) = nullptr;
};

using Importers = std::vector<Importer>;

/// One table for each file of this folder.
Importers arithmetic_importers();
Importers compression_importers();
Importers control_importers();
Importers image_importers();
Importers layer_importers();
Importers shape_importers();

}  // namespace pippin::coreml
