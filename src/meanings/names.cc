#include "meanings/names.h"

#include "base/words.h"

namespace pippin {

Meaning meaning_by_name(const Port& port, bool is_input) {
  const auto says = [&](std::initializer_list<std::string_view> words) {
    return mentions(port.name_in_source(), words);
  };
  const int64_t rank = port.type.rank();
  const bool is_whole = is_integer(port.type.dtype());
  const bool is_mask = says({"mask"}) && !says({"masked"}) && product(port.type.shape()) != 1;
  if (is_input) {
    if (is_mask) return Meaning::kMask;
    if (is_whole && (rank == 1 || rank == 2) && says({"position"})) return Meaning::kPositions;
    return is_whole && rank <= 1 && says({"length", "_len"}) ? Meaning::kLength : Meaning::kTensor;
  }
  if (!is_float(port.type.dtype())) return Meaning::kTensor;
  if (is_mask) return rank >= 3 ? Meaning::kMask : Meaning::kTensor;
  if (rank != 2 && rank != 3) return Meaning::kTensor;
  if (says({"logit"})) return Meaning::kScores;
  return says({"embed", "hidden_state", "pooler"}) ? Meaning::kEmbedding : Meaning::kTensor;
}

bool is_named_for_encoder(const Port& port) { return mentions(port.name_in_source(), {"encoder"}); }

}  // namespace pippin
