#pragma once

#include <set>
#include <string>

#include "base/file_set.h"
#include "ir/model.h"

namespace pippin {

enum class Format { kOnnx, kTflite, kCoreMl, kCoreAi, kCaffe2 };

/// A model that can be read any number of times, as for different input shapes.
class ModelFile {
 public:
  /// Tells the format by the content. For anything else, fails and says what it looks like.
  explicit ModelFile(const std::string& path, FileSet::Keep keep = FileSet::Keep::kMapped);
  static ModelFile from_bytes(std::string bytes);

  Format format() const { return format_; }
  const std::string& path() const { return path_; }
  /// Null for a model that is a folder.
  const FileRef& file() const { return file_; }
  /// All that has been opened to read it, such as its weights.
  FileSet& files() const { return *files_; }
  /// The options need no folder: the runtime's is used.
  Model read(ReadOptions options) const;

  /// The same file, in which those of these inputs that have a default value are inputs like any.
  ModelFile overriding(const std::vector<std::string>& inputs) const;

  using Reader = std::function<Model(const ReadOptions& options)>;
  /// The same file, as the model that `reader` makes of it.
  ModelFile read_through(Reader reader) const;

 private:
  ModelFile(std::string path, std::shared_ptr<FileSet> files);

  std::string path_;
  std::shared_ptr<FileSet> files_;
  FileRef file_;
  Format format_;
  Reader reader_;
  std::set<std::string> overridden_;
};

}  // namespace pippin
