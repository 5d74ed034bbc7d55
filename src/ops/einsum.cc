#include <cctype>

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

/// A value with a label for each axis: a letter's code, or -1, -2, ... for the axes of an ellipsis,
/// from its last.
struct Labelled {
  Value value;
  Ints labels;

  Ints axes_of(const Ints& wanted) const {
    Ints axes;
    for (const int64_t label : wanted) {
      axes.push_back(std::find(labels.begin(), labels.end(), label) - labels.begin());
    }
    return axes;
  }
  Dims sizes_of(const Ints& wanted) const { return pick(value.shape(), axes_of(wanted)); }
};

Ints parse_labels(std::string_view term, int64_t ellipsis_rank) {
  Ints labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i).starts_with("...")) {
      labels = chain(labels, iota(-ellipsis_rank, 0));
      i += 2;
      continue;
    }
    const auto letter = static_cast<unsigned char>(term[i]);
    require(std::isalpha(letter) != 0, "'{}' is not a term of an equation", term);
    labels.push_back(letter);
  }
  return labels;
}

Ints filtered(Ints labels, const Ints& others, bool present) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label) != present; });
  return labels;
}

Labelled take_diagonals(Labelled x) {
  for (int64_t second = 1; second < std::ssize(x.labels); ++second) {
    const int64_t first = x.axes_of({x.labels[second]}).front();
    if (first == second) continue;
    Builder& b = x.value.builder();
    const Dim size = unify(x.value.dim(first), x.value.dim(second));
    const Value pairs = merge_axes(move_axis(x.value, second, first + 1), first, first + 2);
    x.value = gather_in_range(pairs, arange(b, size) * size_value(b, size + 1), first);
    x.labels.erase(x.labels.begin() + second--);
  }
  return x;
}

Labelled sum_all_but(const Labelled& x, const Ints& needed) {
  return {reduce_sum(x.value, x.axes_of(filtered(x.labels, needed, false))),
          filtered(x.labels, needed, true)};
}

Labelled contract(Labelled x, Labelled y, const Ints& needed) {
  x = sum_all_but(x, chain(needed, y.labels));
  y = sum_all_but(y, chain(needed, x.labels));
  const Ints shared = filtered(x.labels, y.labels, true);
  const Ints batch = filtered(shared, needed, true);
  const Ints summed = filtered(shared, needed, false);
  const Ints rows = filtered(x.labels, shared, false);
  const Ints columns = filtered(y.labels, shared, false);
  const Dims summed_sizes = broadcast(x.sizes_of(summed), y.sizes_of(summed));
  const auto as_matrices = [&](const Labelled& z, const Ints& own) {
    const Value ordered = transpose(z.value, z.axes_of(chain(batch, own, summed)));
    return reshape(expand(ordered, summed_sizes),
                   chain(z.sizes_of(batch), {product(z.sizes_of(own)), product(summed_sizes)}));
  };
  const Value result = matmul_transposed(as_matrices(x, rows), as_matrices(y, columns));
  const Dims batch_sizes = sublist(result.shape(), 0, std::ssize(batch));
  return {reshape(result, chain(batch_sizes, x.sizes_of(rows), y.sizes_of(columns))),
          chain(batch, rows, columns)};
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow) + ",";
  require(std::count(left.begin(), left.end(), ',') == std::ssize(operands),
          "equation '{}' does not have {} operands", equation, operands.size());

  std::vector<Labelled> terms;
  Ints all_labels;
  int64_t ellipsis_rank = 0;
  size_t start = 0;
  for (const Value operand : operands) {
    const std::string term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const int64_t spare = operand.rank() - std::ssize(parse_labels(term, 0));
    const Ints labels = parse_labels(term, spare);
    require(std::ssize(labels) == operand.rank(), "term '{}' does not suit {}", term,
            operand.type());
    ellipsis_rank = std::max(ellipsis_rank, spare);
    all_labels = chain(all_labels, labels);
    terms.push_back(take_diagonals({operand, labels}));
  }

  Ints wanted = iota(-ellipsis_rank, 0);
  for (const int64_t label : sorted(all_labels)) {
    const bool once = std::count(all_labels.begin(), all_labels.end(), label) == 1;
    if (label > 0 && once) wanted.push_back(label);
  }
  if (arrow != std::string::npos) wanted = parse_labels(text.substr(arrow + 2), ellipsis_rank);

  Labelled result = terms.front();
  for (size_t next = 1; next < terms.size(); ++next) {
    Ints needed = wanted;
    for (size_t later = next + 1; later < terms.size(); ++later) {
      needed = chain(needed, terms[later].labels);
    }
    result = contract(result, terms[next], needed);
  }
  result = sum_all_but(result, wanted);
  require(sorted(result.labels) == sorted(wanted),
          "the result of '{}' has unknown or repeated labels", equation);
  return transpose(result.value, result.axes_of(wanted));
}

}  // namespace pippin
