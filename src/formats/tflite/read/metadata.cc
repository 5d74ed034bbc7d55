#include "formats/tflite/read/metadata.h"

#include <tflite_metadata_generated.h>
#include <zip.h>

namespace pippin::tflite {
namespace {

using flatbuffers::GetString;
using TensorList = flatbuffers::Vector<flatbuffers::Offset<metadata::TensorMetadata>>;

constexpr int kAxisLabels = 2;
constexpr int kValueLabels = 3;
constexpr size_t kLargestLabelFile = 16 << 20;

/// Nothing if the archive or the member is missing or damaged.
std::optional<std::string> archived_text(Bytes file, const std::string& name) {
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
  if (source == nullptr) return std::nullopt;
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    return std::nullopt;
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen(archive.get(), name.c_str(), 0), zip_fclose);
  std::string text;
  while (member && text.size() <= kLargestLabelFile) {
    char piece[4096];
    const zip_int64_t count = zip_fread(member.get(), piece, sizeof(piece));
    if (count < 0) break;
    if (count == 0) return text;
    text.append(piece, count);
  }
  return std::nullopt;
}

std::string listed(const flatbuffers::Vector<float>* numbers) {
  return numbers != nullptr ? join(std::vector<float>(numbers->begin(), numbers->end())) : "";
}

/// The first tensor to have a property gets the plain key, and later ones add their place.
void record(Model& model, std::string_view property, size_t index, const std::string& text) {
  std::string key = fmt::format("tflite.{}", property);
  if (model.metadata.custom.contains(key)) key += fmt::format(".{}", index);
  model.metadata.custom[key] = text;
}

void read_normalisation(const metadata::TensorMetadata& tensor, size_t index, Model& model) {
  if (tensor.process_units() == nullptr) return;
  for (const metadata::ProcessUnit* unit : *tensor.process_units()) {
    const auto* normalisation = unit->options_as_NormalizationOptions();
    if (normalisation == nullptr) continue;
    record(model, "mean", index, listed(normalisation->mean()));
    record(model, "std", index, listed(normalisation->std()));
  }
}

void read_labels(const metadata::TensorMetadata& tensor, size_t index, Bytes file, Model& model) {
  if (tensor.associated_files() == nullptr) return;
  for (const metadata::AssociatedFile* entry : *tensor.associated_files()) {
    if (entry->type() != kAxisLabels && entry->type() != kValueLabels) continue;
    const std::string name = GetString(entry->name());
    if (std::optional<std::string> labels = archived_text(file, name)) {
      std::erase(*labels, '\r');
      labels->erase(labels->find_last_not_of('\n') + 1);
      record(model, "labels", index, *labels);
      return;  // Further files are translations.
    }
    model.notices.add("metadata_damaged", "the labels '{}' cannot be read from the model", name);
  }
}

void read_tensors(const TensorList* tensors, std::vector<Port>& ports, Bytes file, Model& model) {
  if (tensors == nullptr) return;
  for (size_t i = 0; i < tensors->size(); ++i) {
    const metadata::TensorMetadata& tensor = *tensors->Get(i);
    if (ports.size() == tensors->size()) ports[i].description = GetString(tensor.description());
    read_normalisation(tensor, i, model);
    read_labels(tensor, i, file, model);
  }
}

}  // namespace

void read_metadata(Bytes buffer, Bytes file, Model& model) {
  const auto* first = reinterpret_cast<const uint8_t*>(buffer.data());
  const size_t size = std::min<size_t>(buffer.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  const std::vector<uint8_t> aligned(first, first + size);
  flatbuffers::Verifier verifier(aligned.data(), aligned.size());
  if (!metadata::VerifyModelMetadataBuffer(verifier)) {
    model.notices.add("metadata_damaged", "the model's metadata is damaged, and was left out");
    return;
  }
  const metadata::ModelMetadata& root = *metadata::GetModelMetadata(aligned.data());
  model.metadata.author = GetString(root.author());
  model.metadata.license = GetString(root.license());
  model.metadata.version = GetString(root.version());
  if (root.description() != nullptr) model.metadata.description = root.description()->str();
  if (root.name() != nullptr) model.metadata.custom["tflite.name"] = root.name()->str();
  if (flatbuffers::VectorLength(root.subgraph_metadata()) == 0) return;
  const metadata::SubGraphMetadata& main = *root.subgraph_metadata()->Get(0);
  read_tensors(main.input_tensor_metadata(), model.signature.inputs, file, model);
  read_tensors(main.output_tensor_metadata(), model.signature.outputs, file, model);
}

}  // namespace pippin::tflite
