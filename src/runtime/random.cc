#include "ops/random.h"

#include <random>

#include "runtime/kernel.h"

namespace pippin {
namespace {

Tensor run_random(const Random& op, const Call& call) {
  std::mt19937_64 engine(op.seed >= 0 ? op.seed : std::random_device()());
  std::uniform_real_distribution<double> uniform;
  std::normal_distribution<double> normal;
  Tensor result(DType::kFloat64, call.shape());
  for (double& value : std::span(result.mutable_data<double>(), result.size())) {
    value = op.a + (op.kind == Random::Kind::kUniform ? (op.b - op.a) * uniform(engine)
                                                      : op.b * normal(engine));
  }
  return result;
}

}  // namespace

void add_random_kernels(KernelTable& table) { table.add(run_random); }

}  // namespace pippin
