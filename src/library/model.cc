
#include "base/strings.h"
#include "decoders/generation/conversation.h"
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
    pippin::Conversation conversation(*parts_, pippin::from_public(encoder_inputs));
    return conversation.generate({prompt, max_tokens, stop});
  });
}

void v1::Model::reset() { parts_->reset(); }

struct v1::Conversation::Parts : pippin::Conversation {
  using pippin::Conversation::Conversation;
};

v1::Conversation::Conversation(const Model& model, const Arrays& encoder_inputs)
    : parts_(with_public_errors([&] {
        return std::make_unique<Parts>(*model.parts_, pippin::from_public(encoder_inputs));
      })) {}

v1::Conversation::Conversation(Conversation&& other) noexcept = default;
v1::Conversation& v1::Conversation::operator=(Conversation&& other) noexcept = default;
v1::Conversation::~Conversation() = default;

v1::Generated v1::Conversation::generate(const std::vector<int64_t>& prompt,
                                         const GenerateOptions& options) {
  return with_public_errors([&] {
    const Sampling sampling{options.temperature, options.top_k, options.top_p, options.seed};
    parts_->start({prompt, options.max_tokens, options.stop, sampling});
    Generated made{{}, Generated::Ending::kCancelled};
    while (const std::optional<int64_t> token = parts_->next()) {
      made.tokens.push_back(*token);
      if (options.on_token && !options.on_token(*token)) break;
    }
    if (parts_->ending() == Ending::kStopToken) made.ending = Generated::Ending::kStopToken;
    if (parts_->ending() == Ending::kMaxTokens) made.ending = Generated::Ending::kMaxTokens;
    if (parts_->ending() == Ending::kCapacity) made.ending = Generated::Ending::kCapacity;
    return made;
  });
}

}  // namespace pippin
