// A folder of ONNX files, as Optimum writes one, read as the functions of one model.
#pragma once

#include "ir/model.h"

namespace pippin {

/// In a file that merges a decoder with and without caches, the input that chooses.
inline constexpr std::string_view kCacheSwitch = "use_cache_branch";

/// "encoder" and "decoder" for such a pair; "decoder", "embed_tokens" and "vision_encoder" for a
/// vision-language model; "main" for a model that is alone; or else the files' own names. Empty if
/// the folder holds no ONNX file.
std::vector<std::string> functions_in_export(const std::string& folder);

/// Whether these are a decoder for one token and, after it, the prefill that fills its caches. With
/// state the first serves for both.
bool holds_prefill(const std::vector<std::string>& functions);

/// Names each model of the folder that none of its functions is read from, with the reason.
void tell_of_models_left_out(const std::string& folder, Notices& notices);

/// An encoder also fills the state from which its decoder's cross-attention reads.
Model read_export(const std::string& folder, const std::vector<std::string>& functions,
                  const ReadOptions& options);

}  // namespace pippin
