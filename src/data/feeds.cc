#include "data/feeds.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/lists.h"
#include "base/option.h"
#include "data/pictures.h"
#include "ir/state_padding.h"

namespace pippin {
namespace {

bool fits(const Shape& shape, const Port& port) {
  if (!port.shapes.empty()) return contains(port.shapes, shape);
  const auto within = [](const Dim& size, int64_t given) {
    return size.highest() >= Dim::kUnbounded ? size.lowest() <= std::max<int64_t>(given, 1)
                                             : may_equal(size, given);
  };
  const Dims& dims = port.type.shape();
  return std::equal(dims.begin(), dims.end(), shape.begin(), shape.end(), within);
}

/// `shape` with axes of size 1 added or dropped to line up with `dims`, where that can be done.
Shape lined_up(Shape shape, const Dims& dims) {
  std::erase(shape, 1);
  Shape result(dims.size(), 1);
  for (int64_t axis = std::ssize(dims) - 1; axis >= 0 && !shape.empty(); --axis) {
    if (!may_equal(dims[axis], shape.back())) continue;
    result[axis] = shape.back();
    shape.pop_back();
  }
  return chain(shape, result);
}

std::string accepted_shapes(const Port& port) {
  if (!port.shapes.empty()) return "one of the shapes " + join(port.shapes);
  std::vector<std::string> sizes;
  for (const Dim& size : port.type.shape()) {
    const bool ranged = !size.is_static() && size.highest() < Dim::kUnbounded;
    sizes.push_back(ranged ? fmt::format("{}..{}", size.lowest(), size.highest())
                           : to_string(size));
  }
  return fmt::format("shape {}", sizes);
}

void require_no_overflow(const Tensor& given, const Tensor& narrowed) {
  const std::vector<double> before = given.to_doubles();
  const std::vector<double> after = narrowed.to_doubles();
  for (size_t i = 0; i < before.size(); ++i) {
    require(std::isfinite(after[i]) || !std::isfinite(before[i]),
            "expects {}, and the given value {:g} is too large for it", narrowed.dtype(),
            before[i]);
  }
}

/// Whether the port is a state that holds the tensor, with its last axis padded.
bool pads(const Port& port, const Tensor& tensor) {
  if (!port.is_state() || !port.type.is_static() || tensor.rank() == 0) return false;
  Shape padded = tensor.shape();
  padded.back() += state_padding(padded.back());
  return padded != tensor.shape() && to_dims(padded) == port.type.shape();
}

/// With its last axis cut, or padded with zeros.
Tensor with_width(const Tensor& tensor, int64_t width) {
  Shape shape = tensor.shape();
  const int64_t from = std::exchange(shape.back(), width) * byte_size(tensor.dtype());
  const int64_t to = width * byte_size(tensor.dtype());
  Tensor result = Tensor::zeros(tensor.dtype(), shape);
  for (int64_t row = 0; row < result.size() / width; ++row) {
    std::memcpy(result.mutable_bytes().data() + row * to, tensor.bytes().data() + row * from,
                std::min(from, to));
  }
  return result;
}

std::string item_name(const std::string& name, size_t index) {
  return fmt::format("{}.{}", name, index);
}

void add_arrays(const std::string& name, const Type& type, const Datum& datum, Arrays& arrays) {
  if (datum.tensor) arrays.push_back({name, datum.tensor});
  const bool optional = type.kind() == Type::Kind::kOptional;
  for (size_t i = 0; i < datum.items.size(); ++i) {
    add_arrays(optional ? name : item_name(name, i), optional ? type.element() : Type(),
               datum.items[i], arrays);
  }
}

template <class Item>
std::string names_of(const std::vector<Item>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Item& item : items) names.push_back(item.name);
  return join(names);
}

}  // namespace

Tensor fit_to_port(const Tensor& tensor, const Port& port, bool loose_rank) {
  if (port.type.kind() == Type::Kind::kUnknown) return tensor;
  const DType dtype = port.type.dtype();
  Tensor fitted = tensor.cast(dtype);
  if (dtype != tensor.dtype() && !(is_float(dtype) && is_float(tensor.dtype()))) {
    require(fitted.to_doubles() == tensor.to_doubles(),
            "expects {}, and some of the given {} values do not fit in it", dtype, tensor.dtype());
  } else if (dtype != tensor.dtype() && !holds_all_of(dtype, tensor.dtype())) {
    require_no_overflow(tensor, fitted);
  }
  if (!port.type.is_ranked() || fits(fitted.shape(), port)) return fitted;
  const Shape other = lined_up(fitted.shape(), port.type.shape());
  require(loose_rank && fits(other, port), "expects {}, got {}", accepted_shapes(port),
          fitted.shape());
  return fitted.reshaped(other);
}

bool Feeds::has(const Port& port) const {
  return by_name_.contains(port.name) || by_name_.contains(port.name_in_source());
}

Datum Feeds::of(const Port& port) const {
  Port sought = port;
  if (!by_name_.contains(port.name)) sought.name = port.name_in_source();
  const std::optional<Datum> datum =
      in_context(fmt::format("input '{}'", sought.name), [&] { return find(sought); });
  if (!datum && port.is_state()) {
    Shape shape;
    for (const Dim& size : port.type.shape()) shape.push_back(size.is_static() ? size.value() : 1);
    return Tensor::zeros(port.type.dtype(), shape);
  }
  if (datum) return *datum;
  require(!arrays_.empty(), "input '{}' ({}) is missing; give it with {}", port.name, port.type,
          Option{"inputs"});
  fail("input '{}' ({}) is missing; the arrays given are: {}", port.name, port.type,
       names_of(arrays_));
}

Tensor Feeds::as_given(const Port& state, const Tensor& next) const {
  const Array* given =
      by_name_.find(by_name_.contains(state.name) ? state.name : state.name_in_source());
  const bool was_padded = given != nullptr && pads(state, given->tensor);
  return was_padded ? with_width(next, given->tensor.shape().back()) : next;
}

std::optional<Datum> Feeds::find(const Port& port) const {
  if (port.type.is_tensor() || port.type.kind() == Type::Kind::kUnknown) {
    const Array* given = by_name_.find(port.name);
    if (given == nullptr) return std::nullopt;
    if (pads(port, given->tensor))
      return fit_to_port(with_width(given->tensor, port.type.shape().back().value()), port, false);
    return fit_to_port(given->is_picture ? fit_picture(given->tensor, port) : given->tensor, port,
                       loose_rank_);
  }
  if (port.type.kind() == Type::Kind::kMap) return find_map(port);
  Data items;
  if (port.type.kind() == Type::Kind::kOptional) {
    const auto held = find({port.name, port.type.element()});
    const bool given = held && (held->tensor || !held->items.empty());
    return Datum(given ? Data{*held} : items);
  }
  while (auto item = find({item_name(port.name, items.size()), port.type.element()})) {
    if (!item->tensor && item->items.empty()) break;
    items.push_back(*item);
  }
  return Datum(items);
}

Datum Feeds::find_map(const Port& port) const {
  const Array* keys = by_name_.find(port.name + ".keys");
  const Array* values = by_name_.find(port.name + ".values");
  require(keys != nullptr && values != nullptr && keys->tensor.rank() == 1 &&
              keys->tensor.shape() == values->tensor.shape(),
          "a map is given as two vectors of one length, '{0}.keys' and '{0}.values'", port.name);
  const auto as = [](const Array& given, DType dtype) {
    return fit_to_port(given.tensor, {"", Type::unranked(dtype)}, false);
  };
  return Datum(Data{as(*keys, port.type.dtype()), as(*values, port.type.element().dtype())});
}

const Port* owner_of(std::string_view array, const ByName<Port>& ports) {
  if (const Port* whole = ports.find(array)) return whole;
  for (size_t dot = array.rfind('.'); dot != std::string_view::npos; dot = array.rfind('.')) {
    array = array.substr(0, dot);
    const Port* container = ports.find(array);
    if (container != nullptr && !container->type.is_tensor()) return container;
  }
  return nullptr;
}

void require_all_used(const std::vector<Port>& inputs, const Arrays& arrays) {
  const ByName<Port> own(inputs);
  const ByName<Port> in_source(inputs, &Port::name_in_source);
  for (const Array& array : arrays) {
    const bool is_used = owner_of(array.name, own) != nullptr || in_source.contains(array.name);
    // Conversion leaves empty inputs out.
    if (array.tensor.size() > 0 && !is_used)
      fail("the model has no input '{}'; its inputs are: {}", array.name, names_of(inputs));
  }
}

Type type_of(const Datum& datum, const Type& declared) {
  if (datum.tensor) return {datum.tensor.dtype(), to_dims(datum.tensor.shape())};
  if (datum.items.empty() || declared.kind() == Type::Kind::kMap) return declared;
  Type common = type_of(datum.items[0], declared.element());
  for (const Datum& item : datum.items) common = either(common, type_of(item, declared.element()));
  return declared.kind() == Type::Kind::kOptional ? Type::optional(common) : Type::sequence(common);
}

Arrays to_arrays(const std::vector<Port>& outputs, const Data& data) {
  Arrays arrays;
  for (size_t i = 0; i < outputs.size(); ++i)
    add_arrays(outputs[i].name, outputs[i].type, data[i], arrays);
  return arrays;
}

}  // namespace pippin
