#include "formats/coreai/read/read.h"

#include <atomic>

#include "base/file_set.h"
#include "base/lists.h"
#include "base/model_parts.h"
#include "formats/coreai/bundle.h"
#include "formats/coreai/digest.h"
#include "formats/coreai/metadata.h"
#include "formats/coreai/read/importer.h"
#include "formats/coreai/read/language.h"
#include "ops/index.h"
#include "ops/shape.h"

namespace pippin::coreai {
namespace {

using Role = Port::Role;

/// Zero if it has none.
int64_t version_of(const Bytecode& code) {
  Cursor properties(code.asset().properties);
  properties.varint();
  const auto [attribute, is_given] = properties.flagged();
  return is_given ? code.integer(attribute) : 0;
}

void count_ops(const StoredRegion& region, std::map<std::string, int64_t>& counts) {
  for (const StoredOp& op : region.ops) {
    const std::string_view name = op.name.substr(op.name.find('.') + 1);
    if (!op.results.empty() && name != "constant_v1")
      ++counts[std::string(name.substr(0, name.rfind("_v")))];
    if (!op.name.starts_with("controlflow.")) continue;
    for (const StoredRegion& inner : op.regions) count_ops(inner, counts);
  }
}

/// The public ones, with "main" first.
std::vector<std::string> names_of(const std::vector<Function>& functions) {
  std::vector<std::string> names;
  for (const Function& function : functions) {
    if (!function.is_private)
      names.insert(function.name == kMainFunction ? names.begin() : names.end(), function.name);
  }
  require(!names.empty(), "it has no public function");
  return names;
}

/// Fails unless a port of that type can have the role that the metadata gives it.
Role checked_role(const std::string& name, Role role, const Type& type, const Tensor& labels) {
  const auto has_sizes = [&](const Dims& sizes) {
    return type.is_ranked() && std::ranges::equal(type.shape(), sizes, may_equal);
  };
  const Dim any = Dim::fresh();
  bool suits = role == Role::kArray || (role == Role::kLabel && labels);
  if (role == Role::kScores) suits = labels && has_sizes({any, labels.size()});
  if (Port{.role = role}.is_image())
    suits =
        has_sizes({any, role == Role::kGrayImage ? 1 : 3, any, any}) && type.shape()[1].is_static();
  require(suits, "the metadata calls '{}' a {}, but it is {}", name, enum_name(role), type);
  return role;
}

Port port_of(const std::string& name, const StoredType& type, const PortNote& note) {
  Port port{.name = name, .source_name = note.source_name, .description = note.description};
  require(type.code != TypeCode::kToken, "the input '{}' is a token", name);
  Dims shape;
  for (const int64_t size : type.shape) {
    const int64_t axis = std::ssize(shape);
    const auto noted = note.free_sizes.find(axis);
    const Dim free = noted != note.free_sizes.end() ? noted->second
                                                    : Dim::symbol(fmt::format("{}_{}", name, axis));
    shape.push_back(size == kUnknownSize ? free : size);
  }
  if (type.code == TypeCode::kImage) {
    port.role = type.pixels == PixelFormat::kBgra ? Role::kBgrImage : Role::kRgbImage;
    shape = {1, 3, shape[0], shape[1]};
  }
  if (type.code == TypeCode::kHandle) port.role = Role::kState;
  port.type = Type(type.element.dtype, shape);
  if (type.code == TypeCode::kTensor) port.role = checked_role(name, note.role, port.type, {});
  for (const Shape& listed : note.shapes) {
    require(std::ranges::equal(to_dims(listed), shape, may_equal),
            "the metadata lists the shape {} for '{}', which is {}", listed, name, port.type);
  }
  port.shapes = note.shapes;
  return port;
}

/// An image's bytes, [height, width, channels], from the planes of its port. It is opaque.
Value interleaved(Value planes, PixelFormat format) {
  const Value rows = move_axis(squeeze(planes, {0}), 0, 2);
  if (format == PixelFormat::kRgb) return rows;
  const bool alpha_first = format == PixelFormat::kArgb;
  return pad_axis(rows, 2, alpha_first ? 1 : 0, alpha_first ? 0 : 1,
                  planes.builder().scalar(255, DType::kUInt8));
}

void add_output(const std::string& name, const PortNote& note, Value value, ModelBuilder& builder) {
  const Tensor& labels = builder.model().signature.labels;
  const Role role = checked_role(name, note.role, value.type(), labels);
  // A label that is a string is stored as its index in the list.
  if (role == Role::kLabel && labels.dtype() == DType::kString)
    value = gather(builder.builder().constant(labels), value, 0);
  builder.name(value, name);
  builder.add_output({.name = name,
                      .source_name = note.source_name,
                      .description = note.description,
                      .role = role},
                     value);
}

void read_function(const Bytecode& code, const std::vector<Function>& functions,
                   const Function& function, FunctionNotes notes, ModelBuilder& builder) {
  const ValueIds& ids = function.body->arguments;
  require(function.inputs.size() == ids.size(), "'{}' names {} inputs, and has {}", function.name,
          function.inputs.size(), ids.size());
  Values arguments(ids.size());
  std::vector<size_t> states;
  const auto add_input = [&](size_t i) {
    const StoredType type = code.type_of(ids[i]);
    const Value value =
        builder.add_input(port_of(function.inputs[i], type, notes.inputs[function.inputs[i]]));
    arguments[i] = type.code == TypeCode::kImage ? interleaved(value, type.pixels) : value;
  };
  for (size_t i = 0; i < ids.size(); ++i) {
    if (code.type_of(ids[i]).code == TypeCode::kHandle) {
      states.push_back(i);
    } else {
      add_input(i);
    }
  }
  for (const size_t i : states) add_input(i);

  builder.model().signature.labels = notes.labels;
  Importer importer(code, functions, builder);
  const Values results = importer.run(*function.body, arguments);
  require(function.outputs.size() == results.size(), "'{}' names {} outputs, and has {}",
          function.name, function.outputs.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = function.outputs[i];
    const bool is_token = !results[i];
    if (!is_token) add_output(name, notes.outputs[name], results[i], builder);
  }
  for (const size_t i : states) {
    if (arguments[i].constant() != nullptr) continue;  // The caller has made it a constant.
    const std::string& name = function.inputs[i];
    builder.add_output({.name = name, .source_name = name, .role = Role::kState},
                       importer.state(arguments[i]));
  }
}

}  // namespace

bool is_model(const std::string& folder) { return is_file(folder + "/" + kProgramFile); }

void check_hash(const std::string& folder) {
  const FileRef program = MappedFile::open(folder + "/" + kProgramFile);
  constexpr size_t kPiece = 8 << 20;
  Digest digest;
  for (Bytes rest = program->bytes(); !rest.empty();) {
    const Bytes piece = rest.first(std::min(rest.size(), kPiece));
    digest.add(piece);
    program->release(piece);
    rest = rest.subspan(piece.size());
  }
  require(as_text(MappedFile::open(folder + "/" + kHashFile)->bytes()) == digest.finish(),
          "{}: {} is not the SHA-256 of {}, so a device could take it for another model", folder,
          kHashFile, kProgramFile);
}

struct Asset::Parsed {
  explicit Parsed(const std::string& program)
      : code(MappedFile::open(program)),
        metadata_file(MappedFile::open(part_path(program, kMetadataFile))),
        asset(metadata(/*strict=*/false)),
        functions(functions_of(code)),
        names(names_of(functions)) {}

  AssetMetadata metadata(bool strict) const {
    return in_context(kMetadataFile,
                      [&] { return parse_metadata(as_text(metadata_file->bytes()), strict); });
  }

  Bytecode code;
  FileRef metadata_file;
  AssetMetadata asset;
  std::vector<Function> functions;
  std::vector<std::string> names;
  std::atomic<bool> has_strict_metadata = false;
};

Asset::Asset(const std::string& folder)
    : parsed_(std::make_shared<Parsed>(folder + "/" + kProgramFile)) {}

Model Asset::read(const ReadOptions& options) const {
  const Bytecode& code = parsed_->code;
  const int64_t version = version_of(code);
  require(!options.strict || static_cast<uint64_t>(version) <= kNewestVersion,
          "its version is {}, and iOS 27 takes up to {}", version, kNewestVersion);
  if (options.strict && !parsed_->has_strict_metadata) {
    parsed_->metadata(/*strict=*/true);
    parsed_->has_strict_metadata = true;
  }

  const AssetMetadata& asset = parsed_->asset;
  const std::vector<Function>& functions = parsed_->functions;
  const std::vector<std::string>& names = parsed_->names;
  const std::string entry = options.entry.empty() ? names.front() : options.entry;
  require(contains(names, entry), "it has no function '{}'; its functions are: {}", entry,
          join(names));
  const Function& function = *std::ranges::find(functions, entry, &Function::name);

  const bool is_language_model = asset.metadata.custom.contains(kCapacityKey);
  const ReadOptions as_declared{.folder = options.folder, .strict = options.strict};
  ModelBuilder builder(is_language_model ? as_declared : options);
  Model& model = builder.model();
  model.format = fmt::format("Core AI, version {}", version);
  model.metadata = asset.metadata;
  if (names.size() > 1 || entry != kMainFunction) {
    model.function = entry;
    model.functions = names;
  }
  count_ops(*function.body, model.op_counts);
  const auto notes = asset.functions.find(entry);
  read_function(code, functions, function,
                notes != asset.functions.end() ? notes->second : FunctionNotes(), builder);
  return is_language_model ? as_plain_decoder(builder.finish(), options) : builder.finish();
}

}  // namespace pippin::coreai
