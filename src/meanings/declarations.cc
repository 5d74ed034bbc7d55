#include "meanings/declarations.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/lists.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// Null if there is none, or if it is not Hugging Face's.
Json read_beside(const ModelFile& source, const char* name) {
  const fs::path path(source.path());
  fs::path folder = source.file() ? path.parent_path() : path;
  if (folder.filename() == "onnx" && !is_file(folder / name)) folder = folder.parent_path();
  if (!fs::exists(path) || !is_file(folder / name)) return {};
  const Json json = Json::parse(as_text(MappedFile::open(folder / name)->bytes()), nullptr,
                                /*allow_exceptions=*/false);
  return json.is_object() ? json : Json();
}

}  // namespace

Declarations::Declarations(const ModelFile& source) {
  for (const char* name : {"config.json", "generation_config.json"}) {
    const Json config = read_beside(source, name);
    for (const auto& entry : config.items()) {
      if (!entry.key().ends_with("_token_id")) continue;
      for (const Json& token : entry.value()) {
        if (token.is_number_integer() && !contains(special_tokens_, token.get<int64_t>()))
          special_tokens_.push_back(token);
      }
    }
  }
}

void Declarations::apply(Model& model) const {
  for (Port& port : model.signature.inputs) {
    if (!port.means(Meaning::kTokens) || !port.info.special_tokens.empty()) continue;
    for (const int64_t token : special_tokens_) {
      const auto id = static_cast<double>(token);
      if (port.info.range.holds({id, id})) port.info.special_tokens.push_back(token);
    }
  }
}

}  // namespace pippin
