// Each cases/PASS/NAME.before is a graph in the text form. The pass must keep its results, and
// make it NAME.after. UPDATE_OUTCOMES=1 writes those files anew.
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "formats/coreml/program/write/write.h"
#include "passes/attention.h"
#include "passes/legalise.h"
#include "passes/optimise.h"
#include "support/graph_text.h"
#include "tuning/precision.h"

namespace pippin {
namespace {

void legalise_for_ios17(Graph& graph) {
  const coreml::ProgramTarget target(coreml::version_named("ios17"));
  EXPECT_EQ(describe(legalise(graph, target)), "");
}

std::string contents_of(const std::filesystem::path& path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

TEST(Passes, GiveTheGraphsInTheirFiles) {
  const std::map<std::string, std::function<void(Graph&)>> passes{
      {"optimise", optimise},
      {"legalise_ios17", legalise_for_ios17},
      {"fuse_attention", fuse_attention},
      {"fp16", [](Graph& graph) { graph = in_fp16(graph, fp32_guards(graph)); }}};
  int count = 0;
  for (std::filesystem::path path :
       std::filesystem::recursive_directory_iterator(PIPPIN_TESTS "/passes/cases")) {
    if (path.extension() != ".before") continue;
    SCOPED_TRACE(path.string());
    std::string printed;
    const auto run_and_print = [&](Graph& graph) {
      passes.at(path.parent_path().filename())(graph);
      printed = print_graph(graph);
    };
    after(run_and_print, contents_of(path), path.parent_path().filename() == "fp16" ? 55 : 100);
    path.replace_extension(".after");
    if (std::getenv("UPDATE_OUTCOMES") != nullptr) std::ofstream(path) << printed;
    EXPECT_EQ(printed, contents_of(path));
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace pippin
