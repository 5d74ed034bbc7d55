// Copies parts of an ONNX file into another, with the external data that they use and no more.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/output.h"
#include "wire/message.h"
#include "wire/writer.h"

namespace pippin::onnx {

/// The messages that can hold a tensor, at any depth.
enum class Proto : uint8_t {
  kModel,
  kTraining,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparseTensor,
  kTensor,
};

class Copier {
 public:
  /// The file at `data_path` is made only if there is external data.
  Copier(FileRef source, std::string data_path);

  /// Appends each occurrence of a field of `message`. One without external data keeps its bytes.
  void copy_field(Proto kind, const wire::Message& message, int field, wire::Writer& out);
  /// Appends `payload`, which stays in the source until `out` is saved.
  void copy_payload(int field, Bytes payload, wire::Writer& out) const;
  /// Whether this is an external initializer that nothing reads, which is left out.
  bool is_dropped(const std::string& name) const;
  void finish();

 private:
  /// Returns whether the message has external data, and notes the values that it reads.
  bool survey(Proto kind, const wire::Message& message, int depth);
  wire::Writer relocated(Proto kind, const wire::Message& message);
  void move_data(const wire::Message& tensor, wire::Writer& out);

  FileRef source_;
  std::string data_path_;
  std::set<const std::byte*> with_external_data_;  ///< Messages, by where they start.
  std::set<std::string> external_initializers_;
  std::set<std::string> read_values_;
  std::optional<OutputFile> data_;
  int64_t data_size_ = 0;
  std::map<std::string, FileRef> data_files_;
  /// Where the bytes of the source's data files went, by their start and their length.
  std::map<std::pair<const std::byte*, size_t>, int64_t> offsets_;
};

}  // namespace pippin::onnx
