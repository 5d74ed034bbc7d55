#include <nlohmann/json.hpp>
#include <set>

#include "steps/arguments.h"

namespace pippin::steps {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 1;

/// Comments are allowed. A key that is given twice is not, as one of them would be lost.
Json parse_json(std::string_view text) {
  constexpr int kDeepest = 16;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& item) {
    require(depth < kDeepest, "it is nested too deeply");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key)
      require(keys.back().insert(item.get<std::string>()).second, "{} is given twice", item.dump());
    return true;
  };
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"),
          "it is UTF-16; save it as UTF-8");
  try {
    return Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("it is not JSON: {}", message.substr(message.find("] ") + 2));
  }
}

void require_fields(const Json& object, const std::vector<std::string>& known) {
  require(object.is_object(), "expected an object with the fields {}", join(known));
  for (const auto& field : object.items()) {
    require(contains(known, field.key()), "there is no field \"{}\"; there are {}", field.key(),
            join(known));
  }
}

std::string text_field(const Json& object, const std::string& key) {
  require(object.contains(key) && object[key].is_string(), "\"{}\" must be given as a string", key);
  return object[key];
}

/// Reads each item of the list under `key`, if there is one.
template <class T>
std::vector<T> list_field(const Json& object, const std::string& key, T (*read)(const Json&)) {
  std::vector<T> items;
  if (!object.contains(key)) return items;
  require(object[key].is_array(), "\"{}\" must be a list", key);
  for (const Json& item : object[key]) {
    items.push_back(in_context(fmt::format("item {} of \"{}\"", items.size() + 1, key),
                               [&] { return read(item); }));
  }
  return items;
}

std::string read_name(const Json& item) {
  require(item.is_string() && !item.get<std::string>().empty(), "expected a name, got {}",
          item.dump());
  return item;
}

double read_number(const Json& item) {
  require(item.is_number(), "expected a number, got {}", item.dump());
  return item;
}

Dim read_size(const Json& item) {
  if (item.is_string()) {
    const std::string name = read_name(item);
    require(name.find_first_of("-0123456789") != 0, "the name of a free size cannot be \"{}\"",
            name);
    return Dim::symbol(name);
  }
  require(item.is_number_integer() && item > 0 && item < Dim::kUnbounded,
          "expected a size or a name for a free one, got {}", item.dump());
  return item.get<int64_t>();
}

Port read_input(const Json& item) {
  require_fields(item, {"name", "dtype", "shape"});
  require(item.contains("shape"), "\"shape\" is missing");
  const DType dtype = dtype_named(text_field(item, "dtype"));
  return {text_field(item, "name"), Type(dtype, list_field(item, "shape", read_size))};
}

Step read_step(const Json& item) {
  require(item.is_object(), "expected an object such as {{\"step\": \"softmax\"}}, got {}",
          item.dump());
  Step step{text_field(item, "step"),
            {},
            list_field(item, "inputs", read_name),
            list_field(item, "outputs", read_name)};
  for (const auto& field : item.items()) {
    const std::string& name = field.key();
    const Json& value = field.value();
    if (name == "step" || name == "inputs" || name == "outputs") continue;
    require(!name.empty(), "a field has no name");
    if (value.is_boolean()) {
      step.arguments.push_back({name, value.get<bool>()});
    } else if (value.is_string()) {
      step.arguments.push_back({name, value.get<std::string>()});
    } else if (value.is_array()) {
      step.arguments.push_back({name, list_field(item, name, read_number)});
    } else {
      require(value.is_number(), "\"{}\" cannot be {}", name, value.dump());
      step.arguments.push_back({name, std::vector{read_number(value)}});
    }
  }
  return step;
}

}  // namespace

Pipeline parse_pipeline(std::string_view json) {
  const Json root = parse_json(json);
  require(root.is_object() && root.contains("version") && root["version"].is_number(),
          "expected an object with \"version\": {}", kFormatVersion);
  refuse_unless(root["version"] == kFormatVersion,
                "its version is {}, and this Pippin reads version {}", root["version"].dump(),
                kFormatVersion);
  require_fields(root, {"version", "inputs", "pre", "post", "outputs"});
  Pipeline pipeline{list_field(root, "inputs", read_input), list_field(root, "pre", read_step),
                    list_field(root, "post", read_step), list_field(root, "outputs", read_name)};
  std::set<std::string> names;
  for (const Port& input : pipeline.inputs)
    require(names.insert(input.name).second, "two inputs are named '{}'", input.name);
  return pipeline;
}

std::string compact_pipeline(std::string_view json) { return parse_json(json).dump(); }

}  // namespace pippin::steps
