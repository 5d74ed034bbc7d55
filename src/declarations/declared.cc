#include "declarations/declared.h"

#include "declarations/readers.h"

namespace pippin {

Declared declared_beside(const ModelFile& source) {
  namespace fs = std::filesystem;
  const fs::path path(source.path());
  Declared declared;
  if (!fs::exists(path)) return declared;
  const fs::path folder = fs::canonical(source.file() ? fs::absolute(path).parent_path() : path);
  std::vector<fs::path> folders{folder};
  if (folder.filename() == "onnx") folders.insert(folders.begin(), folder.parent_path());
  for (const fs::path& candidate : folders) {
    declarations::read_hugging_face(candidate, declared);
    declarations::read_sentence_transformers(candidate, declared);
  }
  declarations::read_piper(path, declared);
  return declared;
}

Declared with_metadata(Declared declared, const Metadata& metadata) {
  declarations::read_sherpa(metadata.custom, declared);
  declarations::read_tflite(metadata.custom, declared);
  declarations::read_ultralytics(metadata.custom, declared);
  return declared;
}

}  // namespace pippin
