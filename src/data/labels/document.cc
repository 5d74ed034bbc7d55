#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/labels/forms.h"

namespace pippin::labels {
namespace {

using Json = nlohmann::json;

/// Where configurations keep their labels: Hugging Face's, YOLO's, timm's, COCO's and others.
constexpr std::array kLabelKeys{"id2label",   "names",  "label_names", "class_names",
                                "categories", "labels", "classes",     "label2id"};

/// Aliases can make a YAML document endless, so only as much is copied as labels can take up.
Json to_json(const YAML::Node& node, int64_t& budget, int depth = 0) {
  require(--budget >= 0, "its aliases repeat too much");
  if (node.IsScalar()) return node.Scalar();
  if (depth > 2 || node.IsNull()) return {};
  Json copy = node.IsMap() ? Json::object() : Json::array();
  for (const auto& item : node) {
    if (node.IsSequence()) {
      copy.push_back(to_json(item, budget, depth + 1));
      continue;
    }
    const std::string key = item.first.Scalar();
    require(!copy.contains(key), "the key '{}' appears twice", key);
    copy[key] = to_json(item.second, budget, depth + 1);
  }
  return copy;
}

Json parse_yaml(const std::string& text) {
  try {
    int64_t budget = 2 * std::ssize(text) + 1;
    return to_json(YAML::Load(text), budget);
  } catch (const YAML::Exception& error) {
    fail("line {} is not JSON, YAML or Python: {}", error.mark.line + 1, error.msg);
  }
}

/// A Python literal is YAML once its strings are in double quotes and each colon has a space.
std::string python_as_yaml(re2::StringPiece text) {
  static const RE2 token(R"re(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|#.*|(?s:.)))re");
  static const RE2 quote(R"(\\?")");
  std::string yaml;
  for (std::string piece; RE2::Consume(&text, token, &piece);) {
    if (piece.size() > 1 && piece.front() == '\'') {
      piece = piece.substr(1, piece.size() - 2);
      RE2::GlobalReplace(&piece, quote, R"(\\")");
      piece = '"' + piece + '"';
    }
    yaml += piece == ":" ? ": " : piece;
  }
  return yaml;
}

std::optional<Json> parse(const std::string& text, std::string_view extension) {
  // A vocabulary may well begin with [PAD], and a numbered list with [0].
  static const RE2 literal(
      R"re((?:\s|#.*\n)*(?:\w+\s*=\s*)?((?:\{\s*["'\d}#]|\[\s*(?:["'\[{\]#]|-?\d+\s*(?:,|\]\s*$)))(?s:.*)))re");
  static const RE2 yaml_labels(R"(^(?:---\s+)?-\s.*\n-\s|(?m:^names *:))");
  if (Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
      json.is_structured())
    return json;
  if (extension == ".yaml" || extension == ".yml" || RE2::PartialMatch(text, yaml_labels))
    return parse_yaml(text);
  if (std::string python; RE2::FullMatch(text, literal, &python))
    return parse_yaml(python_as_yaml(python));
  require(extension != ".json", "it is not a JSON list or map");
  return std::nullopt;
}

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() ? value.dump() : "";
}

/// The text of the first of `keys` that a record has.
std::string field(const Json& record, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (record.contains(key)) return text_of(record[key]);
  }
  return "";
}

std::string name_of(const Json& value, const std::string& index) {
  std::string name = text_of(value);
  if (value.is_object()) name = field(value, {"display_name", "name", "label"});
  // As in Keras's index of ImageNet.
  if (value.is_array() && value.size() == 2 && is_synset(text_of(value[0])))
    name = text_of(value[1]);
  require(!name.empty(), "entry {} has no label", index);
  return name;
}

Names from_list(const Json& list) {
  Entries entries;
  for (const Json& item : list) {
    const int64_t position = std::ssize(entries);
    const int64_t number = as_number(field(item, {"id", "index"})).value_or(position);
    entries.push_back({number, name_of(item, std::to_string(position))});
  }
  return in_order(entries);
}

Names from_map(const Json& map) {
  Entries by_key;
  Entries by_value;
  for (const auto& item : map.items()) {
    if (const auto number = as_number(item.key()))
      by_key.push_back({*number, name_of(item.value(), item.key())});
    if (const auto number = as_number(text_of(item.value())))
      by_value.push_back({*number, item.key()});
  }
  if (by_key.size() == map.size()) return in_order(by_key);
  require(by_value.size() == map.size(),
          "it does not map numbers to labels or labels to numbers, and has none of the keys {}",
          join(kLabelKeys));
  return in_order(by_value);
}

const Json& labels_within(const Json& document) {
  for (const char* key : kLabelKeys) {
    if (document.contains(key) && document[key].is_structured()) return document[key];
  }
  return document;  // NOLINT(bugprone-return-const-ref-from-parameter): the caller keeps it.
}

}  // namespace

std::optional<Names> read_document(const std::string& text, std::string_view extension) {
  const std::optional<Json> document = parse(text, extension);
  if (!document) return std::nullopt;
  const Json& labels = labels_within(*document);
  require(labels.is_structured(), "it holds no list or map of labels");
  return labels.is_array() ? from_list(labels) : from_map(labels);
}

}  // namespace pippin::labels
