// Converts examples/shapes.onnx, and shows the package a square.
#include <pippin/pippin.h>

#include <cstring>
#include <iostream>
#include <span>

namespace {

pippin::Array square_picture() {
  constexpr int64_t kSize = 16;
  std::vector<float> pixels(kSize * kSize);
  for (int64_t y = 3; y < 13; ++y) {
    for (int64_t x = 3; x < 13; ++x) pixels[y * kSize + x] = 1;
  }
  const auto bytes = std::as_bytes(std::span(pixels));
  return {"image", "f32", {1, 1, kSize, kSize}, {bytes.begin(), bytes.end()}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw pippin::BadInput("usage: classify shapes.onnx Shapes.mlpackage");
  pippin::Request request;
  request.set("post", "argmax").set("verify");
  const pippin::Outcome done = request.convert(argv[1], argv[2]);
  std::cout << done.text;

  const pippin::Arrays outputs = pippin::Model(argv[2]).predict({square_picture()});
  int32_t best = 0;
  std::memcpy(&best, outputs[0].bytes.data(), sizeof best);
  std::cout << "The square is of class " << best << "\n";
  return done.ok ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
