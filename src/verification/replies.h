// What an encoder-decoder writes for the user's samples. Its decoder is verified on those texts.
#pragma once

#include "verification/verify_options.h"

namespace pippin {

struct Reply {
  Arrays question;  ///< The encoder's inputs, by their names in the source.
  Arrays text;      ///< The decoder's, for all positions at once.
};

/// Null unless the file starts with an encoder for its decoder. Of several lengths it is the
/// longest, at which the decoder reads the state.
const Function* longest_encoder(const Outline& outline);

/// For some of the samples to which no weights were fitted. There are none if the source does not
/// say what starts a text, or if the converted model is of no kind that writes.
std::vector<Reply> replies_to_samples(const ModelFile& source, const ModelFile& converted,
                                      const VerifyOptions& options);

}  // namespace pippin
