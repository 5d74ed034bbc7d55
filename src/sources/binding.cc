#include "sources/binding.h"

#include <cstdlib>

#include "base/option.h"
#include "base/words.h"
#include "data/feeds.h"

namespace pippin {
namespace {

/// Free sizes are 1, but for the last, which takes what is left.
Tensor shaped_for(const Type& type, std::vector<double> numbers) {
  Shape shape = type.is_ranked() ? Shape() : Shape(numbers.size() > 1 ? 1 : 0, std::ssize(numbers));
  std::optional<size_t> last_free;
  for (const Dim& size : type.is_ranked() ? type.shape() : Dims()) {
    if (!size.is_static()) last_free = shape.size();
    shape.push_back(size.is_static() ? size.value() : 1);
  }
  if (numbers.size() == 1) numbers.resize(element_count(shape), numbers[0]);
  if (last_free)
    shape[*last_free] = std::ssize(numbers) / std::max<int64_t>(element_count(shape), 1);
  require(element_count(shape) == std::ssize(numbers), "{} values do not fill {}", numbers.size(),
          type);
  return Tensor::of(shape, numbers);
}

}  // namespace

Binding Binding::of_list(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& word : split_text(lower_case(text), ",")) {
    char* end = nullptr;
    const double number = std::strtod(word.c_str(), &end);
    const bool is_truth = word == "true" || word == "false";
    require(is_truth || (!word.empty() && *end == '\0'),
            "expected numbers, true, false or an .npy file");
    numbers.push_back(word == "true" ? 1 : number);
  }
  return {Tensor::vector(numbers), /*is_list=*/true};
}

std::string Binding::list_text() const { return join(values.to_doubles(), ","); }

Tensor Binding::value_for(const Port& port) const {
  return in_context(to_string(Option{"bind", is_list ? list_text() : "...", port.name}), [&] {
    return fit_to_port(is_list ? shaped_for(port.type, values.to_doubles()) : values, port,
                       /*loose_rank=*/false);
  });
}

}  // namespace pippin
