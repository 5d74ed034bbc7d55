#pragma once

#include <any>
#include <set>
#include <string>

#include "base/file_set.h"
#include "sources/input_formats.h"

namespace pippin {

struct Function {
  std::string name;
  std::string source;  ///< Functions with the same source are one model at several shapes.
  std::vector<Port> inputs;
  std::vector<Port> outputs = {};
};

/// What a converted model tells without its graph.
struct Outline {
  std::vector<Function> functions;  ///< The default first. One that is alone has no name.
  Manifest manifest = {};

  /// The function of this name, or else those made from that source. Those of the default's source
  /// for no name.
  std::vector<Function> variants_of(const std::string& name) const;
};

/// A model that can be read any number of times, as for different input shapes.
class ModelFile {
 public:
  /// Tells the format by the content. For anything else, fails and says what it looks like.
  explicit ModelFile(const std::string& path, FileSet::Keep keep = FileSet::Keep::kMapped);
  static ModelFile from_bytes(std::string bytes);

  const InputFormat& format() const { return *format_; }
  const std::string& path() const { return path_; }
  /// Null for a model that is a folder.
  const FileRef& file() const { return file_; }
  /// All that has been opened to read it, such as its weights.
  FileSet& files() const { return *files_; }
  /// The options need no folder: the runtime's is used.
  Model read(ReadOptions options) const;

  /// The same file, in which those of these inputs that have a default value are inputs like any.
  ModelFile overriding(const std::vector<std::string>& inputs) const;
  const std::set<std::string>& overridden() const { return overridden_; }
  /// It has no functions for a format that Pippin writes only one into.
  const Outline& outline() const;
  /// The same without the further parts of a split model.
  const Outline& own_outline() const;
  /// For a format that parses all its functions at once: what `parse` gave when it was first asked.
  const std::any& parsed(const std::function<std::any()>& parse) const;
  /// The functions that are files of their own. A conversion takes them all.
  const std::vector<std::string>& parts() const { return parts_; }
  /// Those of them that are in its own folder.
  const std::vector<std::string>& own_parts() const { return own_parts_; }
  /// The same file, with another as its function of this name.
  ModelFile with_part(const std::string& name, const ModelFile& other) const;

  using Reader = std::function<Model(const ReadOptions& options)>;
  /// The same file, as the model that `reader` makes of it.
  ModelFile read_through(Reader reader) const;

  /// The same file, which `describe` sees each time that it is read, also through further readers.
  ModelFile described_by(std::function<void(Model&)> describe) const;
  /// For a model of this file whose ports have changed since it was read.
  void describe(Model& model) const {
    if (describe_) describe_(model);
  }

 private:
  struct Findings;

  ModelFile(std::string path, std::shared_ptr<FileSet> files);

  Outline read_own_outline() const;
  Outline join_outlines() const;
  ModelFile split_part(const std::string& name) const;
  /// The file as its format reads it, with any further parts.
  Model read_stored(const ReadOptions& options) const;

  std::string path_;
  std::shared_ptr<FileSet> files_;
  std::shared_ptr<Findings> findings_;  ///< Of the stored file, and so shared by all copies.
  FileRef file_;
  const InputFormat* format_;
  std::vector<std::string> own_parts_;
  std::vector<std::string> parts_;
  Reader reader_;
  std::function<void(Model&)> describe_;
  std::set<std::string> overridden_;
};

}  // namespace pippin
