#include "formats/coreml/network/read/flow.h"

#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/network/layers.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/opaque.h"
#include "ops/shape.h"

namespace pippin::coreml::nn {
namespace {

using wire::Message;

constexpr int kDeepestNesting = 16;
constexpr int64_t kHighestRank = 5;

// Two blobs of the reader's own tell how a loop's trip has gone. No file can hold these names,
// which are not UTF-8.
constexpr const char* kTripEnded = "\xff ended";
constexpr const char* kLoopEnded = "\xff broken";

const LayerType& type_of(const Message& layer) {
  for (const int field : layer.field_numbers()) {
    if (const LayerType* type = find_layer_type(field)) return *type;
  }
  fail("layer '{}' has no known type", layer.string(pb::layer::kName));
}

const Importer* find_importer(std::string_view type) {
  static const auto importers = [] {
    std::map<std::string_view, Importer> all;
    for (const Importers& family : {arithmetic_importers(), index_importers(), learned_importers(),
                                    shape_importers(), spatial_importers()}) {
      for (const Importer& importer : family) all.emplace(importer.type, importer);
    }
    return all;
  }();
  const auto found = importers.find(type);
  return found != importers.end() ? &found->second : nullptr;
}

std::vector<Message> layers_of(const Message& parameters, int field) {
  return parameters.message(field).messages(pb::neural_network::kLayers);
}

std::vector<Message> nested_layers(const Message& layer) {
  const LayerType& type = type_of(layer);
  const Message parameters = layer.message(type.field);
  if (type.name == "branch")
    return chain(layers_of(parameters, pb::branch::kIfBranch),
                 layers_of(parameters, pb::branch::kElseBranch));
  if (type.name == "loop")
    return chain(layers_of(parameters, pb::loop::kConditionNetwork),
                 layers_of(parameters, pb::loop::kBodyNetwork));
  return {};
}

Value is_true(Value blob) {
  const Value scalar = reshape(blob, {});
  return scalar.dtype() == DType::kBool ? scalar : greater(abs(cast(scalar, kBlobType)), 1e-6);
}

/// As far as the layer declares them.
Types declared_results(const Message& layer) {
  Types types(layer.strings(pb::layer::kOutput).size());
  const std::vector<Message> tensors = layer.messages(pb::layer::kOutputTensor);
  for (size_t i = 0; i < std::min(types.size(), tensors.size()); ++i) {
    Dims shape;
    for (const int64_t size : tensors[i].integers(pb::tensor::kDimValue))
      shape.push_back(size < 0 ? Dim::fresh() : size);
    if (!shape.empty()) types[i] = Type(kBlobType, shape);
  }
  return types;
}

}  // namespace

LayerReader::LayerReader(const Context& context, ModelBuilder& model, const Message& network,
                         const std::vector<std::string>& outputs)
    : context_(context), model_(model), layers_(network.messages(pb::neural_network::kLayers)) {
  require(!layers_.empty(), "the network has no layers");
  Usage usage;
  survey(layers_, usage);
  require(!usage.jumps, "a break or continue layer is outside any loop");
  reads_ = usage.reads;
  for (const std::string& name : outputs) ++reads_[name];
}

void LayerReader::survey(Messages layers, Usage& usage, int depth) {
  refuse_unless(depth < kDeepestNesting, "networks are nested more than {} deep", kDeepestNesting);
  for (const Message& layer : layers) {
    const std::string_view type = type_of(layer).name;
    for (const std::string& name : layer.strings(pb::layer::kInput)) ++usage.reads[name];
    for (const std::string& name : layer.strings(pb::layer::kOutput)) usage.writes.insert(name);
    const bool jumped = usage.jumps;
    survey(nested_layers(layer), usage, depth + 1);
    if (type == "loop") {
      usage.jumps = jumped;
      ++usage.reads[layer.message(type_of(layer).field).string(pb::loop::kConditionVar)];
    }
    usage.jumps = usage.jumps || type == "loopBreak" || type == "loopContinue";
  }
}

/// Apart from reading, since a loop's layers are read several times and a dead branch's never.
void LayerReader::count_layers(Messages layers) {
  for (const Message& layer : layers) {
    const LayerType& type = type_of(layer);
    const std::string name = layer.string(pb::layer::kName);
    ++model_.model().op_counts[std::string(type.name)];
    require(layer_names_.insert(name).second || !context_.strict, "two layers are named '{}'",
            name);
    require(context_.exact_ranks || type.since <= kIos12,
            "{} '{}' cannot be used under the rank-5 mapping", type.name, name);
    context_.need(type.since, fmt::format("{} '{}'", type.name, name));
    count_layers(nested_layers(layer));
  }
}

void LayerReader::define(const std::string& name, Value value) {
  if (value.type().is_ranked()) {
    require(!context_.strict || value.rank() <= kHighestRank, "rule 2: '{}' is {}", name,
            value.type());
    require(!context_.strict || !contains(value.shape(), Dim(0)), "rule 4: '{}' is empty", name);
    if (value.rank() == 0) value = unsqueeze(value, {0});
    if (!context_.exact_ranks && value.rank() == kHighestRank && value.dim(0) == 1)
      value = squeeze(value, {0});
  }
  blobs_[name] = {value};
}

Value LayerReader::find(const std::string& name) const {
  const auto found = blobs_.find(name);
  return found != blobs_.end() ? found->second.value : Value();
}

void LayerReader::read_layers() {
  count_layers(layers_);
  read(layers_);
}

void LayerReader::read(Messages layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    read_layer(layers[i]);
    if (depth_ == 0) continue;
    Usage usage;
    survey(layers.subspan(i, 1), usage);
    if (usage.jumps) return choose(find(kTripEnded), {}, layers.subspan(i + 1));
  }
}

void LayerReader::read_layer(const Message& layer) {
  const LayerType& type = type_of(layer);
  const Source source{std::string(type.name), layer.string(pb::layer::kName)};
  const std::string label = fmt::format("{} '{}'", source.op, source.name);
  context_.b.set_source(std::make_shared<Source>(source));
  Values inputs;
  for (const std::string& name : layer.strings(pb::layer::kInput)) {
    inputs.push_back(find(name));
    require(inputs.back(), "{}: no layer before it writes '{}'", label, name);
  }
  if (type.name == "loopBreak") blobs_[kLoopEnded] = {flag(true)};
  if (type.name == "loopBreak" || type.name == "loopContinue") {
    blobs_[kTripEnded] = {flag(true)};
    return;
  }
  if (type.name == "branch" || type.name == "loop") {
    const Value input = inputs.empty() ? Value() : inputs.front();
    const auto read_control =
        type.name == "loop" ? &LayerReader::read_loop : &LayerReader::read_branch;
    return in_context(label, [&] { (this->*read_control)(layer.message(type.field), input); });
  }
  const Names names = layer.strings(pb::layer::kOutput);
  require(!names.empty(), "{} has no outputs", label);
  const auto stand_in = [&] {
    return Opaque{"coreml", source.op, std::string(as_text(layer.raw())), declared_results(layer)};
  };
  const Values results = import_or_opaque(
      context_.b, inputs, [&] { return import_layer(layer, inputs); }, stand_in);
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_new = !blobs_.contains(names[i]) || !blobs_[names[i]].is_written;
    require(is_new || type.name == "copy", "{}: '{}' is written twice", label, names[i]);
    in_context(label, [&] { define(names[i], results[i]); });
    model_.name(find(names[i]), names[i], depth_ > 0);
  }
}

Values LayerReader::import_layer(const Message& layer, const Values& inputs) const {
  const LayerType& type = type_of(layer);
  const LayerView view(context_, layer.message(type.field), inputs,
                       std::ssize(layer.strings(pb::layer::kOutput)));
  refuse_unless(type.name != "custom", "only an app has the code of the class '{}'",
                type.name == "custom" ? view.string(pb::custom::kClassName) : "");
  const Importer* importer = find_importer(type.name);
  refuse_unless(importer != nullptr, "the layer is not supported");
  require(importer->fewest_inputs <= inputs.size() && inputs.size() <= importer->most_inputs,
          "cannot take {} inputs", inputs.size());
  Values results = importer->one != nullptr ? Values{importer->one(view)} : importer->many(view);
  require(std::ssize(results) == view.output_count, "gives {} results, but names {}",
          results.size(), view.output_count);
  return results;
}

/// The blobs that outlast the layers which write them.
LayerReader::Names LayerReader::carried_by(const Usage& usage) const {
  Names names;
  for (const std::string& name : usage.writes) {
    const int64_t own_reads = usage.reads.contains(name) ? usage.reads.at(name) : 0;
    if (blobs_.contains(name) || (is_read(name) && reads_.at(name) > own_reads))
      names.push_back(name);
  }
  return usage.jumps ? chain(names, Names{kTripEnded, kLoopEnded}) : names;
}

/// Zeros stand for those of the blobs that `path` is the first to write, on the paths that do not.
void LayerReader::hold_positions(const Names& names, const Path& path) {
  Names missing = names;
  std::erase_if(missing, [&](const std::string& name) { return blobs_.contains(name); });
  if (missing.empty()) return;
  const Graph trial =
      context_.b.region({}, [&](const Values&) { return values_after(missing, path); });
  for (size_t i = 0; i < missing.size(); ++i) {
    Dims shape = trial.results[i].shape();
    for (Dim& size : shape) size = size.is_static() ? size : 1;
    blobs_[missing[i]] = {full(context_.b, shape, 0, kBlobType), /*is_written=*/false};
  }
}

/// Takes the path, and then forgets what it wrote.
Values LayerReader::values_after(const Names& names, const Path& path) {
  const std::map<std::string, Blob> before = blobs_;
  ++depth_;
  path();
  --depth_;
  Values values;
  for (const std::string& name : names) {
    const Value value = find(name);
    require(value, "no layer writes '{}' on this path", name);
    values.push_back(name == kTripEnded || name == kLoopEnded ? value : cast(value, kBlobType));
  }
  blobs_ = before;
  return values;
}

void LayerReader::assign(const Names& names, const Values& values) {
  for (size_t i = 0; i < names.size(); ++i) blobs_[names[i]].value = values[i];
}

void LayerReader::choose(Value condition, Messages if_true, Messages if_false) {
  Usage first;
  survey(if_true, first);
  Usage second;
  survey(if_false, second);
  Usage both = first;
  survey(if_false, both);
  const Names names = carried_by(both);
  if (names.empty()) return;
  const auto lacking_in = [&](const Usage& side) {
    Names lacking = names;
    std::erase_if(lacking, [&](const std::string& name) { return side.writes.contains(name); });
    return lacking;
  };
  const Path take_first = [&] { read(if_true); };
  const Path take_second = [&] { read(if_false); };
  hold_positions(lacking_in(second), take_first);
  hold_positions(lacking_in(first), take_second);
  assign(names, branch(
                    condition, [&] { return values_after(names, take_first); },
                    [&] { return values_after(names, take_second); }));
}

void LayerReader::read_branch(const Message& parameters, Value condition) {
  const std::vector<Message> if_true = layers_of(parameters, pb::branch::kIfBranch);
  require(condition && !if_true.empty(), "needs a condition and a first branch");
  choose(is_true(condition), if_true, layers_of(parameters, pb::branch::kElseBranch));
}

void LayerReader::read_loop(const Message& parameters, Value trips) {
  const std::vector<Message> test = layers_of(parameters, pb::loop::kConditionNetwork);
  const std::vector<Message> body = layers_of(parameters, pb::loop::kBodyNetwork);
  const std::string condition = parameters.string(pb::loop::kConditionVar);
  const int64_t most = parameters.integer(pb::loop::kMaxLoopIterations);
  require(!body.empty(), "has no body");
  require(test.empty() == condition.empty(),
          "needs both a condition's network and its name, or neither");
  require(trips || most != 0 || !test.empty(), "has neither a condition nor a number of trips");
  if (trips) trips = cast(reshape(trips, {}), DType::kInt64);
  if (!trips && most > 0) trips = context_.b.scalar(static_cast<double>(most), DType::kInt64);

  const Value outer_trip_ended = find(kTripEnded);
  const Value outer_loop_ended = find(kLoopEnded);
  const auto run_test = [&] {
    read(test);
    require(test.empty() || find(condition), "no layer writes its condition '{}'", condition);
    if (!test.empty()) blobs_[kLoopEnded] = {~is_true(find(condition))};
  };
  Usage usage;
  survey(test, usage);
  const std::set<std::string> rewritten = usage.writes;
  survey(body, usage);
  usage.jumps = false;
  blobs_[kLoopEnded] = {flag(false)};
  const Names names = carried_by(usage);
  const Names own{kLoopEnded};

  // The test runs once before the loop, and again at the end of each trip that does not break out.
  const Path trip = [&] {
    for (const std::string& name : rewritten) blobs_[name].is_written = false;
    blobs_[kTripEnded] = blobs_[kLoopEnded] = {flag(false)};
    read(body);
    if (test.empty()) return;
    const Names renewed = chain(Names(rewritten.begin(), rewritten.end()), own);
    assign(renewed, branch(
                        find(kLoopEnded), [&] { return values_after(renewed, [] {}); },
                        [&] { return values_after(renewed, run_test); }));
  };
  run_test();
  Names state = names;
  for (const std::string& name : rewritten) {
    if (!contains(state, name) && name != condition && usage.reads.contains(name))
      state.push_back(name);
  }
  hold_positions(state, trip);
  if (!state.empty()) {
    const auto step = [&](Value /*number*/, const Values& now) {
      const Values next = values_after(chain(state, own), [&] {
        assign(state, now);
        trip();
      });
      return LoopStep{.state = sublist(next, 0, std::ssize(state)), .keep_going = ~next.back()};
    };
    assign(state, loop(context_.b, trips, ~find(kLoopEnded), values_after(state, [] {}), step));
  }
  blobs_[kTripEnded] = {outer_trip_ended};
  blobs_[kLoopEnded] = {outer_loop_ended};
}

}  // namespace pippin::coreml::nn
