#include "sources/model_file.h"

#include <filesystem>
#include <mutex>

#include "base/lists.h"
#include "formats/coreml/container/package.h"
#include "manifest/storage.h"
#include "runtime/evaluate.h"
#include "sources/split_model.h"

namespace pippin {
namespace {

/// Opens the files of every function, which a set of copies then keeps as they are now.
void open_all_parts(const ModelFile& model) {
  if (coreml::is_package(model.path())) {
    const std::string weights =
        coreml::weight_file(coreml::model_file(model.path()), std::string(coreml::kWeightFileName));
    if (is_file(weights)) MappedFile::open(weights);
  }
  for (const std::string& function : model.own_parts()) {
    try {
      model.read({.entry = function});
    } catch (const Error&) {
      continue;  // It is reported if this function is ever used.
    }
  }
}

/// A value that is made when some thread first needs it. A failure is not remembered.
template <class T>
class MadeOnce {
 public:
  const T& get(const std::function<T()>& make) {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_ = std::make_unique<T>(make());
    return *value_;
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<T> value_;
};

}  // namespace

struct ModelFile::Findings {
  MadeOnce<std::any> parsed;
  MadeOnce<Outline> own_outline;
  MadeOnce<Outline> outline;
};

ModelFile::ModelFile(const std::string& path, FileSet::Keep keep)
    : ModelFile(path, std::make_shared<FileSet>(keep)) {
  if (keep != FileSet::Keep::kCopied || file_) return;
  for (const std::string& name : own_outline().manifest.parts) split_part(name);
}

ModelFile::ModelFile(std::string path, std::shared_ptr<FileSet> files)
    : path_(std::move(path)), files_(std::move(files)), findings_(std::make_shared<Findings>()) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  const FileSet::Use use(*files_);
  std::error_code reported_by_open;
  if (!std::filesystem::is_directory(path_, reported_by_open)) file_ = MappedFile::open(path_);
  format_ = in_context(path_, [&] { return &format_of(*this); });
  if (format_->parts != nullptr) parts_ = own_parts_ = format_->parts(path_);
  if (files_->keep() == FileSet::Keep::kCopied && !file_)
    in_context(path_, [&] { open_all_parts(*this); });
}

std::vector<Function> Outline::variants_of(const std::string& name) const {
  const auto named = std::ranges::find(functions, name, &Function::name);
  if (named != functions.end()) return {*named};
  std::vector<Function> variants = functions;
  std::erase_if(variants, [&](const Function& function) {
    return function.source != (name.empty() ? functions.front().source : name);
  });
  return variants;
}

ModelFile ModelFile::split_part(const std::string& name) const {
  ModelFile part(path_of_part(path_, name), files_);
  require(part.format_ == format_, "its part {} is of another format", name);
  return part;
}

const std::any& ModelFile::parsed(const std::function<std::any()>& parse) const {
  return findings_->parsed.get(parse);
}

const Outline& ModelFile::outline() const {
  if (own_outline().manifest.parts.empty()) return own_outline();
  return findings_->outline.get([this] { return join_outlines(); });
}

const Outline& ModelFile::own_outline() const {
  static const Outline kNone;
  if (reader_ || format_->read_interface == nullptr) return kNone;
  return findings_->own_outline.get([this] { return read_own_outline(); });
}

Outline ModelFile::join_outlines() const {
  Outline whole = own_outline();
  for (const std::string& name : whole.manifest.parts) {
    const std::vector<Function> next = split_part(name).own_outline().functions;
    require(std::ranges::equal(next, whole.functions, {}, &Function::name, &Function::name),
            "{} has other functions than its part {}", path_, name);
    for (size_t i = 0; i < next.size(); ++i) {
      Function& function = whole.functions[i];
      Signature ports{function.inputs, function.outputs};
      append_interface(ports, {next[i].inputs, next[i].outputs},
                       &name == &whole.manifest.parts.back());
      function.inputs = ports.inputs;
      function.outputs = ports.outputs;
    }
  }
  return whole;
}

Outline ModelFile::read_own_outline() const {
  const FileSet::Use use(*files_);
  const auto described = [&](const std::string& name) {
    return in_context(path_, [&] {
      Model model = format_->read_interface(*this, name);
      load_manifest(model);
      return model;
    });
  };
  const Model main = described("");
  if (main.functions.size() <= 1)
    return {{{"", "", main.signature.inputs, main.signature.outputs}}, main.manifest};

  Outline outline{{}, main.manifest};
  for (const std::string& name : main.functions) {
    const Signature signature = described(name).signature;
    outline.functions.push_back(
        {name, main.manifest.source_of(name), signature.inputs, signature.outputs});
  }
  return outline;
}

ModelFile ModelFile::with_part(const std::string& name, const ModelFile& other) const {
  const std::vector<std::string> own = parts_.empty() ? std::vector<std::string>{"main"} : parts_;
  require(!contains(own, name), "there is a function '{}' already", name);
  const std::vector<std::string> all = chain(own, {name});
  ModelFile whole = read_through([*this, name, other, all](ReadOptions options) {
    const std::string wanted = options.entry.empty() ? all.front() : options.entry;
    require(contains(all, wanted), "there is no function '{}'; there are {}", wanted, join(all));
    options.entry = wanted == name || parts_.empty() ? "" : wanted;
    Model model = (wanted == name ? other : *this).read(options);
    model.function = wanted;
    model.functions = all;
    return model;
  });
  whole.parts_ = all;
  return whole;
}

ModelFile ModelFile::from_bytes(std::string bytes) {
  const std::string name = "the model in memory";
  const auto files = std::make_shared<FileSet>(FileSet::Keep::kCopied);
  files->add(name, MappedFile::from_memory(std::move(bytes)));
  return {name, files};
}

ModelFile ModelFile::read_through(Reader reader) const {
  ModelFile changed = *this;
  changed.reader_ = std::move(reader);
  return changed;
}

ModelFile ModelFile::described_by(std::function<void(Model&)> describe) const {
  ModelFile changed = *this;
  changed.describe_ = std::move(describe);
  return changed;
}

ModelFile ModelFile::overriding(const std::vector<std::string>& inputs) const {
  ModelFile changed = *this;
  changed.overridden_.insert(inputs.begin(), inputs.end());
  return changed;
}

Model ModelFile::read_stored(const ReadOptions& options) const {
  const FileSet::Use use(*files_);
  std::vector<std::string> names;
  const auto read_part = [&](size_t index, const ReadOptions& own) {
    Model model = format_->read(index == 0 ? *this : split_part(names.at(index - 1)), own);
    load_manifest(model);
    if (index == 0) names = model.manifest.parts;
    return model;
  };
  return read_all_parts(read_part, options);
}

Model ModelFile::read(ReadOptions options) const {
  options.folder = folder();
  const auto read_file = [&] { return read_stored(options); };
  Model model = reader_ ? reader_(options) : in_context(path_, read_file);
  describe(model);
  return model;
}

}  // namespace pippin
