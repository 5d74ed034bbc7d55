#include "formats/onnx/write/copier.h"

#include <charconv>
#include <filesystem>

#include "base/checked.h"
#include "base/lists.h"
#include "base/model_parts.h"
#include "formats/onnx/schema.h"
#include "wire/utf8.h"

namespace pippin::onnx {
namespace {

struct Nesting {
  Proto outer;
  int field;
  Proto inner;
};

constexpr auto kNestings = std::to_array<Nesting>({
    {Proto::kModel, model_proto::kGraph, Proto::kGraph},
    {Proto::kModel, model_proto::kTrainingInfo, Proto::kTraining},
    {Proto::kModel, model_proto::kFunctions, Proto::kFunction},
    {Proto::kTraining, training_info_proto::kInitialization, Proto::kGraph},
    {Proto::kTraining, training_info_proto::kAlgorithm, Proto::kGraph},
    {Proto::kFunction, function_proto::kNode, Proto::kNode},
    {Proto::kFunction, function_proto::kAttributeProto, Proto::kAttribute},
    {Proto::kGraph, graph_proto::kNode, Proto::kNode},
    {Proto::kGraph, graph_proto::kInitializer, Proto::kTensor},
    {Proto::kGraph, graph_proto::kSparseInitializer, Proto::kSparseTensor},
    {Proto::kNode, node_proto::kAttribute, Proto::kAttribute},
    {Proto::kAttribute, attribute_proto::kT, Proto::kTensor},
    {Proto::kAttribute, attribute_proto::kTensors, Proto::kTensor},
    {Proto::kAttribute, attribute_proto::kG, Proto::kGraph},
    {Proto::kAttribute, attribute_proto::kGraphs, Proto::kGraph},
    {Proto::kAttribute, attribute_proto::kSparseTensor, Proto::kSparseTensor},
    {Proto::kAttribute, attribute_proto::kSparseTensors, Proto::kSparseTensor},
    {Proto::kSparseTensor, sparse_tensor_proto::kValues, Proto::kTensor},
    {Proto::kSparseTensor, sparse_tensor_proto::kIndices, Proto::kTensor},
});

/// Three messages to each level of a graph, with some to spare over the reader's 48 levels.
constexpr int kDeepestMessage = 200;

bool is_external(const wire::Message& tensor) {
  return tensor.integer(tensor_proto::kDataLocation) == kExternalLocation;
}

bool holds_integers(Proto kind, int field) {
  using namespace tensor_proto;
  switch (kind) {
    case Proto::kTensor: return field == kDims || field == kDataType || field == kDataLocation;
    case Proto::kSparseTensor: return field == sparse_tensor_proto::kDims;
    case Proto::kAttribute: return field == attribute_proto::kType;
    default: return false;
  }
}

/// Some exporters give every attribute a zero for the numbers that it is not.
bool is_idle_number(Proto kind, int field) {
  return kind == Proto::kAttribute &&
         (field == attribute_proto::kF || field == attribute_proto::kI);
}

int64_t stored_length(const wire::Message& tensor) {
  const int64_t code = tensor.integer(tensor_proto::kDataType);
  const auto* known = std::ranges::find(kDataTypes, code, &std::pair<int, DType>::first);
  refuse_unless(known != kDataTypes.end(), "external data of element type {} is not copied", code);
  const int64_t count = element_count(tensor.integers(tensor_proto::kDims));
  return checked_add(checked_mul(count, bit_width(known->second)), 7) / 8;
}

uint64_t parse_offset(const std::string& text) {
  uint64_t offset = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, offset);
  require(error == std::errc() && stop == end, "'{}' is not an offset", text);
  return offset;
}

}  // namespace

Copier::Copier(FileRef source, std::string data_path)
    : source_(std::move(source)), data_path_(std::move(data_path)) {
  survey(Proto::kModel, wire::Message(source_->bytes()), 0);
}

bool Copier::survey(Proto kind, const wire::Message& message, int depth) {
  refuse_unless(depth <= kDeepestMessage, "its graphs are nested too deeply");
  if (kind == Proto::kNode) {
    for (const std::string& name : message.strings(node_proto::kInput)) read_values_.insert(name);
  }
  if (kind == Proto::kGraph) {
    for (const wire::Message& output : message.messages(graph_proto::kOutput))
      read_values_.insert(output.string(value_info_proto::kName));
    for (const wire::Message& tensor : message.messages(graph_proto::kInitializer)) {
      if (is_external(tensor)) external_initializers_.insert(tensor.string(tensor_proto::kName));
    }
  }
  bool found = kind == Proto::kTensor && is_external(message);
  for (const Nesting& nesting : kNestings) {
    if (nesting.outer != kind) continue;
    for (const wire::Message& inner : message.messages(nesting.field))
      found = survey(nesting.inner, inner, depth + 1) || found;
  }
  if (found) with_external_data_.insert(message.raw().data());
  return found;
}

bool Copier::is_dropped(const std::string& name) const {
  return external_initializers_.contains(name) && !read_values_.contains(name);
}

void Copier::copy_payload(int field, Bytes payload, wire::Writer& out) const {
  out.elements(field, Constant::mapped(DType::kUInt8, {std::ssize(payload)}, source_, payload));
}

void Copier::copy_field(Proto kind, const wire::Message& message, int field, wire::Writer& out) {
  const auto* nesting = std::ranges::find_if(
      kNestings, [&](const Nesting& row) { return row.outer == kind && row.field == field; });
  for (const Bytes payload : message.payloads(field)) {
    if (nesting == kNestings.end() || !with_external_data_.contains(payload.data())) {
      copy_payload(field, payload, out);
      continue;
    }
    const wire::Message inner(payload);
    const bool is_initializer = kind == Proto::kGraph && field == graph_proto::kInitializer;
    if (is_initializer && is_dropped(inner.string(tensor_proto::kName))) continue;
    out.message(field, relocated(nesting->inner, inner));
  }
}

wire::Writer Copier::relocated(Proto kind, const wire::Message& message) {
  const std::vector<int> numbers = message.field_numbers();
  wire::Writer out;
  for (const int field : std::set<int>(numbers.begin(), numbers.end())) {
    if (holds_integers(kind, field)) {
      for (const int64_t number : message.integers(field)) out.integer(field, number);
    } else if (kind == Proto::kTensor && field == tensor_proto::kExternalData) {
      move_data(message, out);
    } else if (!is_idle_number(kind, field)) {
      copy_field(kind, message, field, out);
    }
  }
  return out;
}

void Copier::move_data(const wire::Message& tensor, wire::Writer& out) {
  using tensor_proto::kExternalData;
  std::map<std::string, std::string> entries{{"offset", "0"}};
  for (const auto& [key, value] : tensor.string_map(kExternalData)) entries[key] = value;
  const std::string& location = entries["location"];
  require(!source_->path().empty(), "its data is in '{}', so the model must be read from its path",
          location);
  FileRef& file = data_files_[location];
  if (!file) file = MappedFile::open(part_path(source_->path(), location));
  const Bytes bytes = file->part(parse_offset(entries["offset"]), stored_length(tensor));

  if (!data_) data_.emplace(data_path_);
  // onnxruntime maps a tensor that starts at a page, which is worth the gap only for a large one.
  const int64_t alignment = bytes.size() >= 1 << 16 ? 4096 : 64;
  const int64_t next = (data_size_ + alignment - 1) / alignment * alignment;
  const auto [entry, is_new] = offsets_.try_emplace({bytes.data(), bytes.size()}, next);
  if (is_new && !bytes.empty()) {
    data_size_ = next;
    Constant::mapped(DType::kUInt8, {std::ssize(bytes)}, file, bytes).stream([&](Bytes piece) {
      data_->write_at(data_size_, piece);
      data_size_ += std::ssize(piece);
    });
  }
  const std::string name = std::filesystem::path(data_path_).filename();
  out.entry(kExternalData, "location", wire::exact_utf8(name));
  out.entry(kExternalData, "offset", std::to_string(bytes.empty() ? 0 : entry->second));
  out.entry(kExternalData, "length", std::to_string(bytes.size()));
}

void Copier::finish() {
  if (data_) data_->close();
}

}  // namespace pippin::onnx
