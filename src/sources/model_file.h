#pragma once

#include <string>

#include "base/mapped_file.h"
#include "ir/model.h"

namespace pippin {

enum class Format { kOnnx, kTflite, kCoreMl, kCaffe2 };

/// A model that can be read any number of times, as for different input shapes.
class ModelFile {
 public:
  /// Tells the format by the content. For anything else, fails and says what it looks like.
  explicit ModelFile(const std::string& path);

  Format format() const { return format_; }
  const std::string& path() const { return path_; }
  /// Null for a model that is a folder.
  const FileRef& file() const { return file_; }
  /// The options need no folder: the runtime's is used.
  Model read(ReadOptions options) const;

  using Reader = std::function<Model(const ReadOptions& options)>;
  /// The same file, as the model that `reader` makes of it.
  ModelFile read_through(Reader reader) const;

 private:
  std::string path_;
  FileRef file_;
  Format format_;
  Reader reader_;
};

}  // namespace pippin
