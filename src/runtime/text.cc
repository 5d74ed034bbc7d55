#include "ops/text.h"

#include <re2/re2.h>

#include "base/strings.h"
#include "runtime/kernel.h"

namespace pippin {
namespace {

/// What folding makes becomes a constant, and must last.
Tensor strings_from(const Call& call, const Shape& shape, const std::vector<std::string>& strings) {
  return call.portable ? Tensor::from_strings(shape, strings) : passing_strings(shape, strings);
}

using Strings = std::vector<std::string>;

Tensor run_join(const JoinText& /*op*/, const Call& call) {
  Strings joined = call[0].to_strings();
  const Strings tails = call[1].to_strings();
  for (size_t i = 0; i < joined.size(); ++i) joined[i] += tails[i];
  return strings_from(call, call.shape(), joined);
}

Strings pieces_of(const SplitText& op, std::string_view text) {
  const bool by_spaces = op.delimiter.empty();
  const std::string_view delimiter = by_spaces ? std::string_view(" ") : op.delimiter;
  Strings pieces;
  while (true) {
    if (by_spaces) text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    if (by_spaces && text.empty()) return pieces;
    const size_t cut =
        std::ssize(pieces) == op.most_cuts ? std::string_view::npos : text.find(delimiter);
    pieces.emplace_back(text.substr(0, cut));
    if (cut == std::string_view::npos) return pieces;
    text.remove_prefix(cut + delimiter.size());
  }
}

Tensors run_split_text(const SplitText& op, const Call& call) {
  std::vector<Strings> rows;
  Ints counts;
  for (const std::string& text : call[0].to_strings()) {
    counts.push_back(std::ssize(rows.emplace_back(pieces_of(op, text))));
  }
  const int64_t width = counts.empty() ? 0 : sorted(counts).back();
  Strings table;
  for (Strings& row : rows) {
    row.resize(width);
    table.insert(table.end(), row.begin(), row.end());
  }
  return {strings_from(call, chain(call[0].shape(), {width}), table),
          Tensor::of(call[0].shape(), counts)};
}

Tensor run_match(const MatchText& op, const Call& call) {
  const RE2 pattern(op.pattern, RE2::Quiet);
  require(pattern.ok(), "the pattern is not valid: {}", pattern.error());
  Ints matches;
  for (const std::string& text : call[0].to_strings())
    matches.push_back(RE2::FullMatch(text, pattern));
  return Tensor::of(call.shape(), matches);
}

Tensor run_change_case(const ChangeCase& op, const Call& call) {
  const char from = op.kind == ChangeCase::Kind::kLower ? 'A' : 'a';
  Strings texts = call[0].to_strings();
  for (std::string& text : texts) {
    for (char& letter : text) {
      refuse_unless((letter & 0x80) == 0, "cannot change the case of '{}', which is not ASCII",
                    text);
      if (from <= letter && letter < from + 26) letter ^= 'a' ^ 'A';
    }
  }
  return strings_from(call, call.shape(), texts);
}

}  // namespace

void add_text_kernels(KernelTable& table) {
  table.add(run_join);
  table.add(run_split_text);
  table.add(run_match);
  table.add(run_change_case);
}

}  // namespace pippin
