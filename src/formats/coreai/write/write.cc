#include "formats/coreai/write/write.h"

#include <future>

#include "base/output.h"
#include "formats/coreai/digest.h"
#include "formats/coreai/metadata.h"
#include "formats/coreai/write/bytecode.h"
#include "formats/coreai/write/emitter.h"
#include "formats/coreai/write/graphs.h"
#include "formats/coreai/write/table.h"

namespace pippin::coreai {
namespace {

std::string name_of(const Model& model) {
  return model.function.empty() ? kMainFunction : model.function;
}

/// An image argument, as the IR's [1, 3, height, width].
Val image_input(Emitter& e, const Port& port, const TensorType& planes) {
  const bool is_bgr = port.role == Port::Role::kBgrImage;
  const int64_t height = planes.shape[2];
  const int64_t width = planes.shape[3];
  Program& p = e.program();
  const Ref format =
      p.mode(AttributeCode::kPixelFormat, is_bgr ? PixelFormat::kBgra : PixelFormat::kRgb);
  const Ref type = p.type(TypeCode::kImage,
                          {format, static_cast<uint64_t>(height), static_cast<uint64_t>(width)});
  const TensorType rows = planes.with_shape({height, width, is_bgr ? 4 : 3});
  Val x = e.primitive("image_to_tensor", {e.argument(rows, type)}, rows);
  if (is_bgr) {
    const Ints colours{height, width, 3};
    x = e.primitive("slice", {x, e.i32({0, 0, 0}), e.i32(colours), e.i32({1, 1, 1})},
                    rows.with_shape(colours));
  }
  x = e.primitive("transpose", {x, e.u32({2, 0, 1})}, planes.with_shape({3, height, width}));
  return e.primitive("expand_dims", {x, e.i32({0})}, planes);
}

/// The function's states. Each has a chain of tokens, which keeps its reads and writes in order.
class States {
 public:
  explicit States(Emitter& e) : e_(e) {}

  size_t size() const { return handles_.size(); }
  Val last_token(size_t i) const { return tokens_[i]; }

  /// Gives its first value.
  Val add(const TensorType& held) {
    Program& p = e_.program();
    handles_.push_back(e_.argument(held, p.type(TypeCode::kHandle, {p.tensor(held)})));
    if (start_ == nullptr) start_ = e_.add({"dataflow.create_token_v1", {}, {new_token()}}).front();
    tokens_.push_back(start_);
    return read(size() - 1);
  }

  Val read(size_t i) {
    const Vals results{e_.value(handles_[i]->tensor), new_token()};
    e_.add({"dataflow.read_handle_v1", {handles_[i], tokens_[i]}, results});
    tokens_[i] = results[1];
    return results[0];
  }

  void write(size_t i, Val next) {
    const Vals operands{handles_[i], e_.declared_as(next, handles_[i]->tensor), tokens_[i]};
    tokens_[i] = e_.add({"dataflow.write_handle_v1", operands, {new_token()}}).front();
  }

 private:
  Val new_token() { return e_.value({DType::kBool, {}}, e_.program().type(TypeCode::kToken)); }

  Emitter& e_;
  Val start_ = nullptr;
  Vals handles_;
  Vals tokens_;
};

void add_function(Program& program, const Model& model) {
  Emitter e(program);
  States states(e);
  GraphHeader header{name_of(model)};
  const Values parameters = model.graph.parameters();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Port& port = model.signature.inputs[i];
    const TensorType type = type_of(parameters[i]);
    header.inputs.push_back(port.name);
    if (port.is_state()) {
      e.bind(parameters[i], states.add(type));
    } else {
      e.bind(parameters[i],
             is_writable_image(port) ? image_input(e, port, type) : e.argument(type));
    }
  }
  header.state_count = states.size();

  // As Apple's converter does, each state is written once it is known, and later uses read it back.
  const size_t output_count = model.graph.results.size() - states.size();
  const auto write_states_of = [&](const Node* producer) {
    for (size_t i = 0; i < states.size(); ++i) {
      const Value next = model.graph.results[output_count + i];
      if (next.producer() != producer) continue;
      states.write(i, e[next]);
      if (!next.has_one_use()) e.bind(next, states.read(i));
    }
  };
  write_states_of(nullptr);
  for (const auto& node : model.graph.nodes) {
    e.emit(*node);
    write_states_of(node.get());
  }

  Vals results;
  for (size_t i = 0; i < output_count; ++i) {
    header.outputs.push_back(model.signature.outputs[i].name);
    results.push_back(e[model.graph.results[i]]);
  }
  for (size_t i = 0; i < states.size(); ++i) {
    header.outputs.push_back(header.inputs[parameters.size() - states.size() + i]);
    results.push_back(states.last_token(i));
  }
  add_graph(header, e, results);
}

/// Adds the functions, and gives the text of the metadata.
std::string add_module(Program& program, const Module& module) {
  for (const Model& model : module.functions) note_untransposed_weights(model.graph, program);
  AssetMetadata asset{module.main().metadata};
  for (const Model& model : module.functions) {
    add_function(program, model);
    asset.functions[name_of(model)] = notes_on(model.signature);
  }
  return encode_metadata(asset);
}

/// Hashing takes as long as all the rest, so one batch is hashed while the next is made.
class HashedFile {
 public:
  explicit HashedFile(const std::string& path) : file_(path) {}

  void append(Bytes bytes) {
    while (!bytes.empty()) {
      const size_t count = std::min(bytes.size(), kBatchBytes - filling_.size());
      filling_.append(as_text(bytes.first(count)));
      bytes = bytes.subspan(count);
      if (filling_.size() == kBatchBytes) pass_on();
    }
  }

  /// Gives the hash.
  std::string close() {
    pass_on();
    hashing_.get();
    file_.close();
    return digest_.finish();
  }

 private:
  static constexpr size_t kBatchBytes = 2 << 20;

  void pass_on() {
    if (hashing_.valid()) hashing_.get();
    std::swap(filling_, full_);
    filling_.clear();
    hashing_ = std::async(std::launch::async, [this] { digest_.add(as_bytes(full_)); });
    file_.append(as_bytes(full_));
  }

  OutputFile file_;
  Digest digest_;
  std::string filling_;
  std::string full_;
  std::future<void> hashing_;  // Last, so that it is waited for first.
};

}  // namespace

bool is_writable_image(const Port& port) {
  const bool has_colour = port.role == Port::Role::kRgbImage || port.role == Port::Role::kBgrImage;
  return has_colour && port.type.is_static() && port.type.dtype() == DType::kUInt8 &&
         port.type.shape()[0] == 1;
}

void write(const Module& module, const std::string& folder, const Progress& progress) {
  Program program;
  const std::string metadata = add_module(program, module);
  HashedFile file(folder + "/" + kProgramFile);
  encode(
      std::move(program), [&](Bytes bytes) { file.append(bytes); }, progress);
  write_file(folder + "/" + kHashFile, file.close());
  write_file(folder + "/" + kMetadataFile, metadata);
}

int64_t size_at_most(const Module& module) {
  Program program;
  program.compares_contents = false;
  const std::string metadata = add_module(program, module);
  return encoded_size(std::move(program)) + std::ssize(metadata) + std::ssize(Digest().finish());
}

}  // namespace pippin::coreai
