
#include "base/strings.h"
#include "decoders/generation/generate.h"
#include "library/bridge.h"

namespace pippin {

struct v1::Model::Parts : LoadedModel {
  using LoadedModel::LoadedModel;
};

v1::Model::Model(const std::string& path, const LoadOptions& options) {
  const EngineOptions own{.name = options.engine,
                          .entry = options.signature,
                          .outputs = options.outputs,
                          .hooks = {from_public(options.progress)}};
  parts_ = with_public_errors(
      [&] { return std::make_unique<Parts>(ModelFile(path, FileSet::Keep::kCopied), own); });
}

v1::Model::Model(Model&& other) noexcept = default;
v1::Model& v1::Model::operator=(Model&& other) noexcept = default;
v1::Model::~Model() = default;

v1::Arrays v1::Model::predict(const Arrays& inputs) const { return predict(inputs, ""); }

v1::Arrays v1::Model::predict(const Arrays& inputs, const std::string& function) const {
  const StringScope strings;
  return with_public_errors(
      [&] { return to_public(parts_->predict(pippin::from_public(inputs), function)); });
}

std::vector<int64_t> v1::Model::generate(const std::vector<int64_t>& prompt, int64_t max_tokens,
                                         const std::vector<int64_t>& stop,
                                         const Arrays& encoder_inputs) const {
  return with_public_errors([&] {
    return pippin::generate(*parts_,
                            {prompt, max_tokens, stop, pippin::from_public(encoder_inputs)});
  });
}

void v1::Model::reset() { parts_->reset(); }

}  // namespace pippin
