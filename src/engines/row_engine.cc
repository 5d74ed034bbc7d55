#include "engines/row_engine.h"

#include "base/lists.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// How many examples the arrays hold, or 1 if they are no batch for these inputs.
int64_t example_count(const std::vector<Port>& ports, const Arrays& inputs) {
  if (inputs.empty() || inputs.front().tensor.rank() == 0) return 1;
  const int64_t count = inputs.front().tensor.dim(0);
  for (const Array& array : inputs) {
    const auto is_batch_for = [&](const Port& port) {
      return (port.name == array.name || port.source_name == array.name) && port.type.is_static() &&
             product(port.type.shape()) * count == array.tensor.size();
    };
    if (array.is_picture || array.tensor.rank() == 0 || array.tensor.dim(0) != count ||
        std::ranges::none_of(ports, is_batch_for))
      return 1;
  }
  return count;
}

Tensor example(const Tensor& batch, int64_t index) {
  return evaluate(Slice{{0}, {1}},
                  {batch, Tensor::vector<int64_t>({index}), Tensor::vector<int64_t>({index + 1})})
      .front();
}

class BatchEngine : public Engine {
 public:
  BatchEngine(std::unique_ptr<Engine> engine, std::vector<Port> inputs)
      : engine_(std::move(engine)), inputs_(std::move(inputs)) {}

  std::string description() const override { return engine_->description(); }

  bool splits_batches() const override { return true; }

  bool keeps_own_state() const override { return engine_->keeps_own_state(); }

  Arrays predict(const Arrays& inputs) override {
    const int64_t count = example_count(inputs_, inputs);
    if (count <= 1) return engine_->predict(inputs);
    Arrays outputs;
    std::vector<Tensors> rows;
    for (int64_t index = 0; index < count; ++index) {
      Arrays one = inputs;
      for (Array& array : one) array.tensor = example(array.tensor, index);
      outputs = engine_->predict(one);
      rows.resize(outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) rows[i].push_back(as_row(outputs[i].tensor));
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i].tensor = evaluate(Concat{0}, rows[i]).front();
    return outputs;
  }

 private:
  static Tensor as_row(const Tensor& result) {
    return result.rank() > 0 && result.dim(0) == 1 ? result
                                                   : result.reshaped(chain({1}, result.shape()));
  }

  std::unique_ptr<Engine> engine_;
  std::vector<Port> inputs_;
};

}  // namespace

std::unique_ptr<Engine> with_batches(std::unique_ptr<Engine> engine, const ModelFile& file) {
  if (file.format().inputs_of_one_example == nullptr) return engine;
  const FileSet::Use use(file.files());
  std::vector<Port> inputs =
      in_context(file.path(), [&] { return file.format().inputs_of_one_example(file.path()); });
  return inputs.empty() ? std::move(engine)
                        : std::make_unique<BatchEngine>(std::move(engine), std::move(inputs));
}

}  // namespace pippin
