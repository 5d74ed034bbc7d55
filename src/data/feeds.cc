#include "data/feeds.h"

#include "base/lists.h"
#include "base/option.h"
#include "data/pictures.h"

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

std::string item_name(const std::string& name, size_t index) {
  return fmt::format("{}.{}", name, index);
}

Datum find_map(const Port& port, const Arrays& arrays) {
  const Tensor* keys = find_array(arrays, port.name + ".keys");
  const Tensor* values = find_array(arrays, port.name + ".values");
  require(
      keys != nullptr && values != nullptr && keys->rank() == 1 && keys->shape() == values->shape(),
      "a map is given as two vectors of one length, '{0}.keys' and '{0}.values'", port.name);
  const auto as = [](const Tensor& given, DType dtype) {
    return fit_to_port(given, {"", Type::unranked(dtype)}, false);
  };
  return Datum(Data{as(*keys, port.type.dtype()), as(*values, port.type.element().dtype())});
}

/// Nothing if no array belongs to it.
std::optional<Datum> find_datum(const Port& port, const Arrays& arrays, bool loose_rank) {
  if (port.type.is_tensor() || port.type.kind() == Type::Kind::kUnknown) {
    const Tensor* given = find_array(arrays, port.name);
    if (given == nullptr) return std::nullopt;
    if (std::ranges::find(arrays, port.name, &Array::name)->is_picture)
      return fit_to_port(fit_picture(*given, port), port, loose_rank);
    return fit_to_port(*given, port, loose_rank);
  }
  if (port.type.kind() == Type::Kind::kMap) return find_map(port, arrays);
  Data items;
  if (port.type.kind() == Type::Kind::kOptional) {
    const auto held = find_datum({port.name, port.type.element()}, arrays, loose_rank);
    const bool given = held && (held->tensor || !held->items.empty());
    return Datum(given ? Data{*held} : items);
  }
  while (auto item = find_datum({item_name(port.name, items.size()), port.type.element()}, arrays,
                                loose_rank)) {
    if (!item->tensor && item->items.empty()) break;
    items.push_back(*item);
  }
  return Datum(items);
}

void add_arrays(const std::string& name, const Type& type, const Datum& datum, Arrays& arrays) {
  if (datum.tensor) arrays.push_back({name, datum.tensor});
  const bool optional = type.kind() == Type::Kind::kOptional;
  for (size_t i = 0; i < datum.items.size(); ++i) {
    add_arrays(optional ? name : item_name(name, i), optional ? type.element() : Type(),
               datum.items[i], arrays);
  }
}

std::string names_of(const Arrays& arrays) {
  std::vector<std::string> names;
  for (const Array& array : arrays) names.push_back(array.name);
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
  }
  if (!port.type.is_ranked() || fits(fitted.shape(), port)) return fitted;
  const Shape other = lined_up(fitted.shape(), port.type.shape());
  require(loose_rank && fits(other, port), "expects {}, got {}", accepted_shapes(port),
          fitted.shape());
  return fitted.reshaped(other);
}

Datum feed_for(const Port& port, const Arrays& arrays, bool loose_rank) {
  Port sought = port;
  if (find_array(arrays, port.name) == nullptr && !port.source_name.empty())
    sought.name = port.source_name;
  const std::optional<Datum> datum = in_context(fmt::format("input '{}'", sought.name), [&] {
    return find_datum(sought, arrays, loose_rank);
  });
  if (!datum && port.is_state()) {
    Shape shape;
    for (const Dim& size : port.type.shape()) shape.push_back(size.is_static() ? size.value() : 1);
    return Tensor::zeros(port.type.dtype(), shape);
  }
  if (datum) return *datum;
  require(!arrays.empty(), "input '{}' ({}) is missing; give it with {}", port.name, port.type,
          Option{"inputs"});
  fail("input '{}' ({}) is missing; the arrays given are: {}", port.name, port.type,
       names_of(arrays));
}

void require_all_used(const std::vector<Port>& inputs, const Arrays& arrays) {
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const Port& port : inputs) names.push_back(port.name);
  for (const Array& array : arrays) {
    const auto takes = [&](const Port& port) {
      return array.name == port.name || array.name == port.source_name ||
             (!port.type.is_tensor() && array.name.starts_with(port.name + "."));
    };
    // Conversion leaves empty inputs out.
    if (array.tensor.size() > 0 && std::none_of(inputs.begin(), inputs.end(), takes))
      fail("the model has no input '{}'; its inputs are: {}", array.name, join(names));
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
