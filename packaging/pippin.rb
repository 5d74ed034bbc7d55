# A Homebrew formula. packaging/README.md says how a release fills in its source.
class Pippin < Formula
  desc "Converts ONNX and TFLite models to Core ML, and checks the result"
  homepage "@REPOSITORY@"
  url "@ARCHIVE@"
  sha256 "@SHA256@"
  license "Apache-2.0"

  depends_on "cli11" => :build
  depends_on "cmake" => :build
  depends_on "flatbuffers" => :build
  depends_on "nlohmann-json" => :build
  depends_on "pkgconf" => :build
  depends_on "protozero" => :build
  depends_on "robin-map" => :build
  depends_on "utf8cpp" => :build
  depends_on "abseil"
  depends_on "fmt"
  depends_on "highway"
  depends_on "libsndfile"
  depends_on "libzip"
  depends_on "openssl@3"
  depends_on "re2"
  depends_on "tbb"
  depends_on "vips"
  depends_on "yaml-cpp"

  def install
    system "cmake", "-S", ".", "-B", "build", "-DPIPPIN_TESTS=OFF", *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
    pkgshare.install "examples/shapes.onnx"
  end

  test do
    system bin/"pippin", "convert", pkgshare/"shapes.onnx", "-o", "Shapes.mlpackage", "--verify"
    assert_path_exists testpath/"Shapes.mlpackage/Manifest.json"
  end
end
