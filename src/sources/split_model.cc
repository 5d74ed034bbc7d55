#include "sources/split_model.h"

#include <algorithm>
#include <filesystem>

#include "base/lists.h"
#include "ir/inline.h"
#include "ir/ports.h"

namespace pippin {
namespace {

bool has_port(const std::vector<Port>& ports, const std::string& name) {
  return index_of(ports, name) < ports.size();
}

void put_state_last(std::vector<Port>& ports) {
  std::stable_partition(ports.begin(), ports.end(), std::not_fn(&Port::is_state));
}

Model joined(std::vector<Model> parts, const Signature& signature, const Folder* folder) {
  Builder b(folder);
  std::map<std::string, Value> values;
  for (const Port& port : signature.inputs) values[port.name] = b.parameter(port.type, port.name);
  Values results;
  Values states;
  for (Model& part : parts) {
    part.values.clear();
    tidy(part.graph);
    Values arguments;
    for (const Port& port : part.signature.inputs) {
      const Value given = arguments.emplace_back(values.at(port.name));
      require(given.type() == port.type, "its parts do not fit together: '{}' is {} and {}",
              port.name, given.type(), port.type);
    }
    const Values made = inline_graph(b, part.graph, arguments);
    results.clear();
    for (size_t i = 0; i < made.size(); ++i) {
      const Port& port = part.signature.outputs[i];
      (port.is_state() ? states : results).push_back(made[i]);
      if (!port.is_state()) values[port.name] = made[i];
    }
  }
  Model whole = std::move(parts.front());
  whole.graph = b.finish(chain(results, states));
  whole.signature = signature;
  for (size_t i = 1; i < parts.size(); ++i) {
    for (const auto& [op, count] : parts[i].op_counts) whole.op_counts[op] += count;
  }
  return whole;
}

}  // namespace

std::string path_of_part(const std::string& first, const std::string& name) {
  require(name == std::filesystem::path(name).filename() && !name.empty() && name != "." &&
              name != "..",
          "the part '{}' does not lie beside the model", name);
  const std::string path = std::filesystem::path(first).replace_filename(name);
  require(std::filesystem::is_directory(path), "the model is split, and its part {} is missing",
          path);
  return path;
}

void append_interface(Signature& whole, const Signature& part, bool is_last) {
  for (const Port& port : part.inputs) {
    const bool is_known = has_port(whole.inputs, port.name) || has_port(whole.outputs, port.name);
    require(!is_known || !port.is_state(), "two of its parts have the state '{}'", port.name);
    if (!is_known) whole.inputs.push_back(port);
  }
  if (is_last) std::erase_if(whole.outputs, std::not_fn(&Port::is_state));
  whole.outputs = chain(whole.outputs, part.outputs);
  whole.labels = part.labels;
  put_state_last(whole.inputs);
  put_state_last(whole.outputs);
}

Model read_all_parts(const PartReader& read, const ReadOptions& options) {
  Signature signature;
  std::map<std::string, InputSetting> settings;
  ReadOptions own = options;
  if (options.configure) {
    // The caller is asked once for each input, and not for what passes between the parts.
    own.configure = [&](const Port& port) {
      if (has_port(signature.outputs, port.name)) return InputSetting{port.type};
      if (signature.outputs.empty() || !settings.contains(port.name))
        settings.insert_or_assign(port.name, options.configure(port));
      return settings.at(port.name);
    };
  }
  std::vector<Model> parts;
  parts.push_back(read(0, own));
  const size_t count = 1 + parts.front().manifest.parts.size();
  if (count == 1) return std::move(parts.front());
  signature = parts.front().signature;
  for (size_t index = 1; index < count; ++index) {
    parts.push_back(read(index, own));
    append_interface(signature, parts.back().signature, index + 1 == count);
  }
  return joined(std::move(parts), signature, options.folder);
}

}  // namespace pippin
