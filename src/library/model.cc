#include <mutex>

#include "engines/engine.h"
#include "library/bridge.h"

namespace pippin {

struct v1::Model::Parts {
  ModelFile file;
  EngineOptions options;
  std::unique_ptr<Engine> engine = open_engine(file, options);
  std::mutex turn = {};
};

v1::Model::Model(const std::string& path, const LoadOptions& options) {
  const EngineOptions own{.name = options.engine,
                          .entry = options.signature,
                          .outputs = options.outputs,
                          .hooks = {from_public(options.progress)}};
  parts_ = with_public_errors([&] {
    return std::unique_ptr<Parts>(new Parts{ModelFile(path, FileSet::Keep::kCopied), own});
  });
}

v1::Model::Model(Model&& other) noexcept = default;
v1::Model& v1::Model::operator=(Model&& other) noexcept = default;
v1::Model::~Model() = default;

v1::Arrays v1::Model::predict(const Arrays& inputs) const {
  const std::scoped_lock lock(parts_->turn);
  return with_public_errors(
      [&] { return to_public(parts_->engine->predict(pippin::from_public(inputs))); });
}

void v1::Model::reset() {
  const std::scoped_lock lock(parts_->turn);
  parts_->engine = with_public_errors([&] { return open_engine(parts_->file, parts_->options); });
}

}  // namespace pippin
