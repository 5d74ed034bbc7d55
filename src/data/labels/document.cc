#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/labels/forms.h"

namespace pippin::labels {
namespace {

using Json = nlohmann::json;

/// Where configurations keep their labels: Hugging Face's, YOLO's, timm's, COCO's and others.
constexpr std::array kLabelKeys{"id2label",   "names",       "label_names", "class_names",
                                "categories", "labels",      "classes",     "idx_to_class",
                                "label2id",   "class_to_idx"};

/// An integer without quotes is a number. Any other scalar keeps its spelling.
Json scalar_of(const YAML::Node& node) {
  const std::optional<int64_t> number = as_number(node.Scalar());
  const bool is_plain = node.Tag() == "?";
  return is_plain && number && std::to_string(*number) == node.Scalar() ? Json(*number)
                                                                        : Json(node.Scalar());
}

/// Aliases can make a YAML document endless, so only as much is copied as labels can take up.
Json to_json(const YAML::Node& node, int64_t& budget, int depth = 0) {
  require(--budget >= 0, "its aliases repeat too much");
  if (node.IsScalar()) return scalar_of(node);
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
  // The blank of a CTC alphabet is an empty string.
  require(value.is_string() || !name.empty(), "entry {} has no label", index);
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

/// `title` is the key under which a configuration holds the map, if it does.
Reading from_map(const Json& map, std::string_view title) {
  Names keys;
  Names values;
  for (const auto& item : map.items()) {
    keys.push_back(item.key());
    values.push_back(text_of(item.value()));
  }
  const bool says_labels_first = title == "label2id" || title == "class_to_idx";
  const bool says_numbers_first =
      title == "id2label" || title == "idx_to_class" || title == "names";
  const bool has_numbers_alone = are_numbers(keys) && are_numbers(values);
  if (has_numbers_alone && !says_labels_first && !says_numbers_first) {
    const bool values_are_text = std::ranges::all_of(map, &Json::is_string);
    return {by_either_column(keys, values, values_are_text), "a map of numbers"};
  }
  if (are_numbers(keys) && !(has_numbers_alone && says_labels_first)) {
    Names names;
    for (const std::string& key : keys) names.push_back(name_of(map[key], key));
    return {in_order(entries_of(keys, names)), "a map from numbers to labels"};
  }
  require(are_numbers(values),
          "it does not map numbers to labels or labels to numbers, and has none of the keys {}",
          join(kLabelKeys));
  return {in_order(entries_of(values, keys)), "a map from labels to numbers"};
}

Reading from_list_or_map(const Json& labels, std::string_view title) {
  require(labels.is_structured(), "it holds no list or map of labels");
  return labels.is_array() ? Reading{from_list(labels), "a list"} : from_map(labels, title);
}

}  // namespace

std::optional<Reading> read_document(const std::string& text, std::string_view extension) {
  const std::optional<Json> document = parse(text, extension);
  if (!document) return std::nullopt;
  for (const char* key : kLabelKeys) {
    if (!document->contains(key) || !document->at(key).is_structured()) continue;
    Reading reading = from_list_or_map(document->at(key), key);
    reading.form += fmt::format(" under '{}'", key);
    return reading;
  }
  return from_list_or_map(*document, "");
}

}  // namespace pippin::labels
