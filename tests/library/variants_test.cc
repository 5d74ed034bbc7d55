#include "engines/variants.h"

#include <gtest/gtest.h>

namespace pippin {
namespace {

class EngineWithState : public Engine {
 public:
  explicit EngineWithState(bool is_own) : is_own_(is_own) {}
  Arrays predict(const Arrays& inputs) override { return inputs; }
  std::string description() const override { return ""; }
  bool keeps_own_state() const override { return is_own_; }

 private:
  bool is_own_;
};

// A reset drops the engines that keep their own state, and each must then read its model again.
TEST(Variants, KeepOwnStateOnlyIfOneOfThemDoes) {
  for (const bool is_own : {false, true}) {
    const auto open = [is_own](const std::string& /*function*/) -> std::unique_ptr<Engine> {
      return std::make_unique<EngineWithState>(is_own);
    };
    EXPECT_EQ(among_variants({{"a", "", {}}, {"b", "", {}}}, {}, open)->keeps_own_state(), is_own);
  }
}

}  // namespace
}  // namespace pippin
