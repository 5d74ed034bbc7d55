#include "ops/text.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Results string_concat(OnnxNode& n) {
  const Dims shape = broadcast(n[0].shape(), n[1].shape());
  return n.builder().add(JoinText{}, expand(n[0], shape), expand(n[1], shape));
}

Results string_split(OnnxNode& n) {
  return n.builder().add_node(SplitText{n.text("delimiter", ""), n.integer("maxsplit", -1)},
                              {n[0]});
}

Results regex_full_match(OnnxNode& n) {
  return n.builder().add(MatchText{n.text("pattern", "")}, n[0]);
}

Results string_normalizer(OnnxNode& n) {
  using enum ChangeCase::Kind;
  Builder& b = n.builder();
  n.ignore({"locale"});  // Only ASCII letters may change their case, and locales agree on those.
  Value words = flatten(n[0]);
  const std::vector<std::string> stop_list = n.texts("stopwords");
  const bool exact = n.flag("is_case_sensitive");
  if (!stop_list.empty()) {
    const auto key = [&](Value x) { return exact ? x : b.add(ChangeCase{kLower}, x); };
    const Value stop_words = b.constant(Tensor::from_strings({std::ssize(stop_list)}, stop_list));
    const Value kept = ~reduce_max(equal(unsqueeze(key(words), {1}), key(stop_words)), {1});
    // If no word is left, an empty one stands for them.
    const Value flags = concat({kept, ~reduce_max(kept, {0}, kKeepDims)}, 0);
    words = gather_in_range(pad_axis(words, 0, 0, 1), squeeze(b.add(NonZero{}, flags), {1}), 0);
  }
  const auto change = n.choice<std::optional<ChangeCase::Kind>>(
      "case_change_action", "NONE", {{"NONE", std::nullopt}, {"LOWER", kLower}, {"UPPER", kUpper}});
  return with_rank(change ? b.add(ChangeCase{*change}, words) : words, n[0].rank());
}

/// How often each row of `grams` occurs in each row of `tokens`, with its tokens `step` apart.
Value count_grams(Value tokens, Value grams, int64_t step) {
  const int64_t length = grams.dim(1).value();
  const Dim indices = max(tokens.dim(1) - Dim(length - 1) * step, 0);
  Value matches;
  for (int64_t i = 0; i < length; ++i) {
    const Value seen = unsqueeze(slice(tokens, 1, i * step, indices + i * step), {2});
    const Value same = equal(seen, take(grams, 1, i));
    matches = matches ? matches & same : same;
  }
  return reduce_sum(cast(matches, DType::kFloat32), {1});
}

Results tf_idf_vectorizer(OnnxNode& n) {
  Builder& b = n.builder();
  const std::vector<std::string> words = n.texts("pool_strings");
  const Value pool = words.empty() ? b.ints(n.ints("pool_int64s"))
                                   : b.constant(Tensor::from_strings({std::ssize(words)}, words));
  const Value tokens = cast(with_rank(n[0], 2), pool.dtype());
  const Ints starts = chain(n.ints("ngram_counts"), {pool.dim(0).value()});
  const Ints columns = n.ints("ngram_indexes");
  const int64_t skips = n.integer("max_skip_count");
  require(!columns.empty() && 0 <= skips && skips <= 1024,
          "ngram_indexes or max_skip_count is out of range");
  Values counts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Dim count = floor_div(Dim(starts[length]) - starts[length - 1], length);
    const Value grams =
        reshape(slice(pool, 0, starts[length - 1], starts[length]), {count, length});
    Value sum = full(b, {tokens.dim(0), count}, 0, DType::kFloat32);
    const bool counted =
        n.integer("min_gram_length") <= length && length <= n.integer("max_gram_length");
    for (int64_t skip = 0; counted && skip <= (length == 1 ? 0 : skips); ++skip) {
      sum = sum + count_grams(tokens, grams, skip + 1);
    }
    counts.push_back(sum);
  }
  n.ignore({"min_gram_length", "max_gram_length"});
  const Value all = concat(counts, 1);
  const Value zeros = full(b, {tokens.dim(0), Dim(sorted(columns).back()) + 1}, 0, DType::kFloat32);
  Value y = b.add(ScatterElements{1, ScatterMode::kAdd}, zeros,
                  expand(b.ints(columns), all.shape()), all);
  const std::string mode = n.text("mode");
  const std::vector<double> weights = n.reals("weights");
  if (choose<bool>("mode", mode, {{"TF", false}, {"TFIDF", false}, {"IDF", true}}))
    y = minimum(y, 1);
  if (mode != "TF" && !weights.empty())
    y = y * b.constant(Tensor::vector(weights).cast(DType::kFloat32));
  return n[0].rank() == 1 ? squeeze(y, {0}) : y;
}

}  // namespace

Importers text_importers() {
  return {
      {"RegexFullMatch", 20, regex_full_match},    {"StringConcat", 20, string_concat},
      {"StringNormalizer", 10, string_normalizer}, {"StringSplit", 20, string_split},
      {"TfIdfVectorizer", 9, tf_idf_vectorizer},
  };
}

}  // namespace pippin::onnx
