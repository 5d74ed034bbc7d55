#include "sources/input_formats.h"

#include <array>

#include "formats/caffe2/read/read.h"
#include "formats/coreai/bundle.h"
#include "formats/coreai/read/read.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/read/read.h"
#include "formats/onnx/read/read.h"
#include "formats/tflite/read/read.h"
#include "runtime/evaluate.h"
#include "sources/export_folder.h"
#include "sources/look_alikes.h"
#include "sources/model_file.h"
#include "sources/task_bundle.h"
#include "wire/message.h"

namespace pippin {
namespace {

using File = const ModelFile&;
using Options = const ReadOptions&;

std::string_view content_of(File model) {
  return model.file() ? as_text(model.file()->bytes()) : "";
}

bool is_tflite(File model) { return content_of(model).substr(0, 8).find("TFL3") == 4; }

/// ONNX and Core ML both start with a version number in field 1.
bool is_protobuf(File model) {
  return content_of(model).starts_with('\x08') && look_alike_of(content_of(model)).empty();
}

bool is_core_ml(File model) {
  if (!model.file()) return coreml::is_package(model.path());
  return is_protobuf(model) && coreml::is_model(wire::Message(model.file()->bytes()));
}

bool is_core_ai(File model) {
  return !model.file() && (coreai::is_model(model.path()) || coreai::is_bundle(model.path()));
}

Model read_core_ai(File model, Options options) {
  const auto parse = [&] { return coreai::Asset(coreai::asset_in(model.path())); };
  return std::any_cast<const coreai::Asset&>(model.parsed(parse)).read(options);
}

/// The first that recognises a model is its format.
constexpr auto kInputFormats = std::to_array<InputFormat>({
    {.name = "TFLite",
     .recognises = is_tflite,
     .read = [](File model, Options options) { return tflite::read(model.file(), options); }},
    {.name = "a MediaPipe bundle",
     .recognises = [](File model) { return model.file() && is_task_bundle(model.file()->bytes()); },
     .read = [](File model,
                Options options) { return read_task_bundle(model.file()->bytes(), options); }},
    {.name = "Core ML",
     .recognises = is_core_ml,
     .read = [](File model, Options options) { return coreml::read(model.path(), options); },
     .read_interface =
         [](File model, const std::string& function) {
           return coreml::read_interface(model.path(), function);
         },
     .inputs_of_one_example = coreml::inputs_of_one_example,
     .has_no_empty_shapes = true},
    {.name = "ONNX",
     .recognises = is_protobuf,
     .read = [](File model,
                Options options) { return onnx::read(model.file(), options, model.overridden()); },
     .has_computed_attributes = true},
    {.name = "Core AI",
     .recognises = is_core_ai,
     .read = read_core_ai,
     .read_interface =
         [](File model, const std::string& function) {
           return read_core_ai(model, {.folder = folder(), .entry = function});
         },
     .check_integrity =
         [](const std::string& path) { coreai::check_hash(coreai::asset_in(path)); }},
    {.name = "Caffe2",
     .recognises = [](File model) { return !model.file() && caffe2::is_model(model.path()); },
     .read = [](File model, Options options) { return caffe2::read(model.path(), options); },
     .declares_input_types = false},
    {.name = "a folder of ONNX files",
     .recognises =
         [](File model) { return !model.file() && !functions_in_export(model.path()).empty(); },
     .read = [](File model,
                Options options) { return read_export(model.path(), model.own_parts(), options); },
     .parts = functions_in_export},
});

}  // namespace

const InputFormat& format_of(const ModelFile& model) {
  for (const InputFormat& format : kInputFormats) {
    if (format.recognises(model)) return format;
  }
  if (!model.file()) fail("{}", look_alike_of_folder(model.path()));
  const std::string_view guess = look_alike_of(content_of(model));
  fail("{}", guess.empty() ? "it is not an ONNX, TFLite or Core ML model" : guess);
}

}  // namespace pippin
