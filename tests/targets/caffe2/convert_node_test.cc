#include "targets/caffe2/convert_node.h"

#include <gtest/gtest.h>

#include <set>

#include "formats/caffe2/schema.h"
#include "formats/onnx/schema.h"
#include "wire/message.h"
#include "wire/writer.h"

namespace pippin {
namespace {

using Strings = std::vector<std::string>;

std::string onnx_node(const std::string& op, const Strings& inputs, const std::string& output) {
  wire::Writer node;
  for (const std::string& name : inputs) node.string(onnx::node_proto::kInput, name);
  return node.string(onnx::node_proto::kOutput, output)
      .string(onnx::node_proto::kOpType, op)
      .to_string();
}

Strings field_of(const Strings& operators, int field) {
  Strings texts;
  for (const std::string& op : operators) {
    for (const std::string& text : wire::Message(as_bytes(op)).strings(field))
      texts.push_back(text);
  }
  return texts;
}

const InputSetting kMatrix{Type(DType::kFloat32, {2, 3})};

TEST(ConvertNode, KeepsTheNodesNames) {
  const Caffe2Ops made =
      NodeConverter().convert(onnx_node("Neg", {"x"}, "y"), 13, {{"x", kMatrix}});
  EXPECT_EQ(field_of(made.ops, caffe2::operator_def::kType), Strings{"Negative"});
  EXPECT_EQ(field_of(made.ops, caffe2::operator_def::kInput), Strings{"x"});
  EXPECT_EQ(field_of(made.ops, caffe2::operator_def::kOutput), Strings{"y"});
  EXPECT_TRUE(made.init_ops.empty());
}

TEST(ConvertNode, NewBlobsCollideWithNothing) {
  NodeConverter converter;
  converter.reserve("const");
  std::set<std::string> seen{"const", "unary", "x"};
  for (const char* output : {"y", "z"}) {
    const Caffe2Ops made = converter.convert(onnx_node("Softplus", {"x"}, output), 13,
                                             {{"x", kMatrix}, {"unary", kMatrix}});
    EXPECT_FALSE(made.interface_blobs.empty());
    EXPECT_EQ(field_of(made.init_ops, caffe2::operator_def::kOutput), made.interface_blobs);
    for (const Strings* operators : {&made.init_ops, &made.ops}) {
      for (const std::string& name : field_of(*operators, caffe2::operator_def::kOutput))
        EXPECT_TRUE(seen.insert(name).second) << name;
    }
  }
}

TEST(ConvertNode, NeedsTypesAndTheContentsOfAxes) {
  const std::string node = onnx_node("Unsqueeze", {"x", "axes"}, "y");
  const Type list(DType::kInt64, {1});
  EXPECT_THROW(NodeConverter().convert(node, 13, {{"x", kMatrix}}), Error);
  EXPECT_THROW(NodeConverter().convert(node, 13, {{"x", kMatrix}, {"axes", {list}}}), Error);
  const Caffe2Ops made = NodeConverter().convert(
      node, 13, {{"x", kMatrix}, {"axes", {list, Tensor::vector(Ints{1})}}});
  EXPECT_EQ(field_of(made.ops, caffe2::operator_def::kType), Strings{"ExpandDims"});
}

}  // namespace
}  // namespace pippin
