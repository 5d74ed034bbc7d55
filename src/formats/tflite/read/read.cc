#include "formats/tflite/read/read.h"

#include <tflite_model_generated.h>

#include "base/lists.h"
#include "base/option.h"
#include "formats/tflite/read/import.h"
#include "formats/tflite/read/metadata.h"

namespace pippin::tflite {
namespace {

using flatbuffers::GetString;
template <class T>
using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

constexpr int kSchemaVersion = 3;
constexpr int kComplex64 = 8;
constexpr int kResource = 13;
constexpr int kVariant = 14;

std::optional<DType> element_type(int code) {
  using enum DType;
  static const std::map<int, DType> types = {
      {0, kFloat32},    {1, kFloat16},   {2, kInt32},  {3, kUInt8},   {4, kInt64},
      {5, kString},     {6, kBool},      {7, kInt16},  {8, kFloat32}, {9, kInt8},
      {10, kFloat64},   {12, kUInt64},   {13, kInt32}, {15, kUInt32}, {16, kUInt16},
      {17, kInt4},      {18, kBFloat16}, {19, kInt2},  {20, kUInt4},  {21, kFloat8E4M3},
      {22, kFloat8E5M2}};
  const auto found = types.find(code);
  return found != types.end() ? std::optional(found->second) : std::nullopt;
}

/// A list that is left out is empty. The verifier does not promise that elements are aligned.
template <class Element, class T>
std::vector<Element> list_of(const flatbuffers::Vector<T>* stored) {
  std::vector<T> elements(flatbuffers::VectorLength(stored));
  if (!elements.empty()) std::memcpy(elements.data(), stored->Data(), elements.size() * sizeof(T));
  return {elements.begin(), elements.end()};
}

template <class T>
Ints ints_of(const flatbuffers::Vector<T>* stored) {
  return list_of<int64_t>(stored);
}

template <class T>
std::vector<const T*> each(const Tables<T>* tables) {
  if (tables == nullptr) return {};
  return {tables->begin(), tables->end()};
}

template <class T>
const T& entry_at(const Tables<T>* tables, int64_t index, std::string_view what) {
  require(0 <= index && static_cast<size_t>(index) < flatbuffers::VectorLength(tables),
          "there is no {} {}", what, index);
  return *tables->Get(index);
}

Bytes bytes_of(const flatbuffers::Vector<uint8_t>* stored) {
  return stored != nullptr ? std::as_bytes(std::span(stored->data(), stored->size())) : Bytes();
}

Ints sparse_indices(schema::SparseIndexVector kind, const void* table) {
  if (table == nullptr) return {};
  switch (kind) {
    case schema::SparseIndexVector_Int32Vector:
      return ints_of(static_cast<const schema::Int32Vector*>(table)->values());
    case schema::SparseIndexVector_Uint16Vector:
      return ints_of(static_cast<const schema::Uint16Vector*>(table)->values());
    case schema::SparseIndexVector_Uint8Vector:
      return ints_of(static_cast<const schema::Uint8Vector*>(table)->values());
    default: return {};
  }
}

Sparsity sparsity_of(const schema::SparsityParameters& stored) {
  Sparsity sparsity{ints_of(stored.traversal_order()), ints_of(stored.block_map()), {}};
  for (const schema::DimensionMetadata* level : each(stored.dim_metadata())) {
    sparsity.levels.push_back(
        {level->format() == 0, level->dense_size(),
         sparse_indices(level->array_segments_type(), level->array_segments()),
         sparse_indices(level->array_indices_type(), level->array_indices())});
  }
  return sparsity;
}

/// A verified file.
class ModelFile {
 public:
  explicit ModelFile(FileRef file) : file_(std::move(file)) {
    require(is_model(file_->bytes()), "this is not a TFLite model");
    flatbuffers::Verifier verifier = new_verifier();
    require(schema::VerifyModelBuffer(verifier), "the TFLite model is damaged or cut short");
    root_ = schema::GetModel(file_->bytes().data());
    refuse_unless(root_->version() == kSchemaVersion, "TFLite schema version {} is not supported",
                  root_->version());
  }

  const schema::Model& root() const { return *root_; }

  /// An offset of 0 or 1 means that the bytes are inside the flatbuffer.
  Bytes buffer(uint32_t index) const {
    if (index == 0) return {};
    const schema::Buffer& stored = entry_at(root_->buffers(), index, "buffer");
    if (stored.offset() > 1) return file_->part(stored.offset(), stored.size());
    return bytes_of(stored.data());
  }

  SubgraphView subgraph(const schema::SubGraph& stored) const {
    SubgraphView view{.inputs = ints_of(stored.inputs()), .outputs = ints_of(stored.outputs())};
    for (const schema::Tensor* tensor : each(stored.tensors())) {
      const std::string position = fmt::format("tensor '{}'", GetString(tensor->name()));
      view.tensors.push_back(in_context(position, [&] { return tensor_view(*tensor, stored); }));
    }
    for (const schema::Operator* op : each(stored.operators())) {
      view.operators.push_back(operator_view(*op));
    }
    return view;
  }

 private:
  /// The flatbuffer lies within the first 2 GB of a larger file.
  flatbuffers::Verifier new_verifier() const {
    constexpr int kDeepest = 64;
    const Bytes bytes = file_->bytes();
    const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
    return {reinterpret_cast<const uint8_t*>(bytes.data()), size, kDeepest,
            static_cast<flatbuffers::uoffset_t>(size)};
  }

  TensorView plain_view(const schema::Tensor& stored) const {
    TensorView view{.name = GetString(stored.name()), .shape = ints_of(stored.shape())};
    const std::optional<DType> dtype = element_type(stored.type());
    view.dtype = dtype.value_or(DType::kFloat32);
    view.is_complex = stored.type() == kComplex64;
    view.is_resource = stored.type() == kResource;
    view.is_list = stored.type() == kVariant;
    view.is_variable = stored.is_variable();
    const Bytes bytes = buffer(stored.buffer());
    if (!dtype && !(view.is_list && bytes.empty())) {
      view.obstacle = fmt::format("tensors of type {} are not supported", int{stored.type()});
    } else if (stored.external_buffer() != 0) {
      view.obstacle = "weights in a separate file are not supported";
    } else if (view.is_complex && !bytes.empty()) {
      view.obstacle = "complex constants are not supported";
    } else if (stored.sparsity() != nullptr) {
      view.data = sparse_data(view, file_, bytes, sparsity_of(*stored.sparsity()));
    } else if (!bytes.empty()) {
      view.data = dense_data(view, file_, bytes);
    }
    return view;
  }

  TensorView tensor_view(const schema::Tensor& stored, const schema::SubGraph& subgraph) const {
    TensorView view = plain_view(stored);
    if (const schema::QuantizationParameters* parameters = stored.quantization()) {
      if (const auto* blocks = parameters->details_as_BlockwiseQuantization()) {
        set_block_quantization(view, *blocks, subgraph);
      } else if (parameters->details_type() != schema::QuantizationDetails_NONE) {
        view.obstacle = "this kind of quantisation is not supported";
      } else {
        set_quantization(view, list_of<float>(parameters->scale()),
                         ints_of(parameters->zero_point()), parameters->quantized_dimension());
      }
    }
    const Ints signature = ints_of(stored.shape_signature());
    if (!view.data && !view.is_variable && signature.size() == view.shape.size()) {
      for (size_t i = 0; i < signature.size(); ++i) {
        if (signature[i] == -1) view.shape[i] = -1;
      }
    }
    return view;
  }

  /// Blocks run along the last axis, and their scales are another tensor of the subgraph.
  void set_block_quantization(TensorView& view, const schema::BlockwiseQuantization& blocks,
                              const schema::SubGraph& subgraph) const {
    const TensorView scales = plain_view(entry_at(subgraph.tensors(), blocks.scales(), "tensor"));
    if (!scales.data || blocks.zero_points() >= 0 || blocks.block_shape() != nullptr) {
      view.obstacle = "only symmetric blocks along the last axis are supported";
      return;
    }
    const int64_t size = blocks.block_size();
    require(!view.shape.empty() && size > 0 && view.shape.back() % size == 0,
            "blocks of {} do not suit the shape {}", size, view.shape);
    Shape shape = view.shape;
    shape.back() /= size;
    view.quantization = {scales.data->reshaped(shape).cast(DType::kFloat32), std::nullopt};
  }

  OperatorView operator_view(const schema::Operator& stored) const {
    const auto& kind = entry_at(root_->operator_codes(), stored.opcode_index(), "operator code");
    const int code = std::max<int>(kind.builtin_code(), kind.deprecated_builtin_code());
    OperatorView view{.name = builtin_name(code),
                      .is_custom = code == kCustomCode,
                      .inputs = ints_of(stored.inputs()),
                      .outputs = ints_of(stored.outputs()),
                      .intermediates = ints_of(stored.intermediates())};
    if (view.is_custom) {
      view.name = GetString(kind.custom_code());
      const uint64_t offset = stored.large_custom_options_offset();
      view.custom_options = offset > 1 ? file_->part(offset, stored.large_custom_options_size())
                                       : bytes_of(stored.custom_options());
    } else if (const OptionsLayout* layout = options_layout(view.name)) {
      view.options = options_of(stored, *layout);
    }
    return view;
  }

  Options options_of(const schema::Operator& stored, const OptionsLayout& layout) const {
    const bool second = layout.is_in_second_union();
    const int tag = second ? OptionsLayout::kSecondUnion + stored.builtin_options_2_type()
                           : stored.builtin_options_type();
    const auto* table = reinterpret_cast<const flatbuffers::Table*>(
        second ? stored.builtin_options_2() : stored.builtin_options());
    Options options(layout);
    if (table == nullptr || tag != layout.tag) return options;
    for (size_t i = 0; i < layout.fields.size(); ++i) {
      const OptionField& field = layout.fields[i];
      const auto slot = static_cast<flatbuffers::voffset_t>(4 + 2 * i);
      if (field.kind == OptionField::Kind::kGap || !table->CheckField(slot)) continue;
      options.set(field.name, option(*table, slot, field.kind));
    }
    return options;
  }

  /// The schema leaves the fields of options unverified, so each is verified here.
  Options::Entry option(const flatbuffers::Table& table, flatbuffers::voffset_t slot,
                        OptionField::Kind kind) const {
    const flatbuffers::Verifier verifier = new_verifier();
    const auto check = [](bool is_sound) {
      require(is_sound, "an operator's options are damaged");
    };
    const auto scalar = [&]<class T>(T zero) {
      check(table.VerifyField<T>(verifier, slot, sizeof(T)));
      return table.GetField<T>(slot, zero);
    };
    const auto vector = [&]<class T>(T /*element*/) {
      check(table.VerifyOffset(verifier, slot));
      const auto* stored = table.GetPointer<const flatbuffers::Vector<T>*>(slot);
      check(verifier.VerifyVector(stored));
      return stored;
    };
    switch (kind) {
      case OptionField::Kind::kInt: return int64_t{scalar(int32_t{})};
      case OptionField::Kind::kLong: return scalar(int64_t{});
      case OptionField::Kind::kLongs: return ints_of(vector(int64_t{}));
      case OptionField::Kind::kFloat: return double{scalar(float{})};
      case OptionField::Kind::kInts: return ints_of(vector(int32_t{}));
      case OptionField::Kind::kFloats: return list_of<float>(vector(float{}));
      case OptionField::Kind::kText: return std::string(as_text(bytes_of(vector(uint8_t{}))));
      default: return int64_t{scalar(uint8_t{})};
    }
  }

  FileRef file_;
  const schema::Model* root_ = nullptr;
};

std::vector<std::string> signature_keys(const schema::Model& root) {
  std::vector<std::string> keys;
  for (const auto* signature : each(root.signature_defs())) {
    keys.push_back(GetString(signature->signature_key()));
  }
  return keys;
}

std::vector<NamedTensor> ports_of(const Tables<schema::TensorMap>* stored) {
  std::vector<NamedTensor> ports;
  for (const auto* port : each(stored)) {
    ports.push_back({GetString(port->name()), port->tensor_index()});
  }
  return ports;
}

Entry signature_entry(const schema::Model& root, const std::string& key) {
  for (const auto* signature : each(root.signature_defs())) {
    if (GetString(signature->signature_key()) != key) continue;
    return {signature->subgraph_index(), ports_of(signature->inputs()),
            ports_of(signature->outputs())};
  }
  const std::vector<std::string> keys = signature_keys(root);
  fail("there is no signature '{}'; the model has {}", key, keys.empty() ? "none" : join(keys));
}

}  // namespace

bool is_model(Bytes bytes) { return bytes.size() >= 8 && as_text(bytes.subspan(4, 4)) == "TFL3"; }

Model read(FileRef file, const ReadOptions& options) {
  const Bytes bytes = file->bytes();
  const ModelFile stored(std::move(file));
  const schema::Model& root = stored.root();
  std::vector<SubgraphView> subgraphs;
  for (const auto* subgraph : each(root.subgraphs()))
    subgraphs.push_back(stored.subgraph(*subgraph));
  require(!subgraphs.empty(), "the model has no subgraph");

  const bool by_signature = !options.entry.empty();
  const Entry entry =
      by_signature ? signature_entry(root, options.entry) : main_entry(subgraphs[0]);
  const std::vector<std::string> keys = signature_keys(root);
  std::vector<Entry> signatures;
  signatures.reserve(keys.size());
  for (const std::string& key : keys) signatures.push_back(signature_entry(root, key));
  Model model = import_model(subgraphs, entry, signatures, options);
  model.metadata.description = GetString(root.description());
  if (keys.size() > 1) model.functions = keys;
  if (!keys.empty()) model.metadata.custom["tflite.signatures"] = join(keys);
  if (keys.size() > 1 && !by_signature) {
    model.notices.add(
        "functions_left_out",
        "only the first subgraph was read; {} chooses among {}, and {} takes them all",
        Option{"signature"}, join(keys), Option{"all-signatures"});
  }
  for (const schema::Metadata* item : each(root.metadata())) {
    if (GetString(item->name()) != "TFLITE_METADATA" || entry.subgraph != 0) continue;
    read_metadata(stored.buffer(item->buffer()), bytes, model);
  }
  return model;
}

}  // namespace pippin::tflite
