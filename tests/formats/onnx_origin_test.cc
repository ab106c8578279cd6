#include "engine/formats/onnx/reader.h"
#include "tests/formats/files.h"
#include "tests/formats/onnx_messages.h"

namespace shapeproof {
namespace {

using namespace messages;

std::string Name(const std::string& name) { return Bytes(3, name); }
std::string DocString(const std::string& text) { return Bytes(6, text); }
std::string Property(const std::string& key, const std::string& value) {
  return Bytes(9, Bytes(1, "pkg.torch.onnx." + key) + Bytes(2, value));
}

class OnnxOriginTest : public FileTest {
 protected:
  // "module|file|line|code" for the first node.
  std::string OfModel(const std::string& model) {
    const Origin origin = ReadOnnx(Write("m.onnx", model)).value().nodes.at(0).origin;
    return origin.module + "|" + origin.file + "|" + std::to_string(origin.line) + "|" +
           origin.code;
  }
  std::string Of(const std::string& fields) {
    return OfModel(Model(Op("Relu", {"x"}, "y", fields) + Input("x") + Output("y")));
  }
};

TEST_F(OnnxOriginTest, ScopedNamesGiveTheModule) {
  EXPECT_EQ(Of(Name("/encoder/layer.0/attention/MatMul")), "encoder.layer.0.attention||0|");
  EXPECT_EQ(Of(Name("/merge.3/merge.3.0/merge.3.0.1/norm/Conv")), "merge.3.0.1.norm||0|");
  EXPECT_EQ(Of(Name("/layer/layer/layers.1/Conv")), "layer.layer.layers.1||0|");
  for (const char* name : {"/Add", "Add_3", "/", "//"}) EXPECT_EQ(Of(Name(name)), "||0|") << name;
}

TEST_F(OnnxOriginTest, TheInnermostFrameOutsideTorchIsChosen) {
  const std::string trace =
      "File \"/src/export.py\", line 10, in forward\n    return self.m(x)\n"
      "  File \"/envs/torch/lib/site-packages/zoo/net.py\", line 181, in forward\n"
      "    y = self.out(x)\n        ^^^^^^^^^^^\n"
      "  File \"/envs/torch/lib/site-packages/torch/nn/modules/linear.py\", line 134, in forward\n"
      "    return F.linear(input)";
  EXPECT_EQ(Of(Property("stack_trace", trace) +
               Property("name_scopes", "['', 'm', 'm.out', 'linear_3']")),
            "m.out|/envs/torch/lib/site-packages/zoo/net.py|181|y = self.out(x)");
}

TEST_F(OnnxOriginTest, ANodeThatTheExporterMadeUpHasNone) {
  EXPECT_EQ(Of(Property("stack_trace", "File \"torch/fx/passes/runtime_assert.py\", line 24") +
               Property("name_scopes", "['_empty_nn_module_stack_from_metadata_hook', 'size']")),
            "||0|");
}

TEST_F(OnnxOriginTest, TracedDocStringsListTheInnermostFrameFirst) {
  const std::string relu = "C:\\py\\site-packages\\torch\\nn\\functional.py(1771): relu\r\n";
  const std::string rest = "/py/site-packages/torch/jit/_trace.py(131): wrapper\nrun.py(9): main\n";
  EXPECT_EQ(Of(DocString(relu + "/my/torch/net (2).py(7): forward\n" + rest)),
            "|/my/torch/net (2).py|7|");
  EXPECT_EQ(Of(DocString(relu + rest)), "||0|");
}

TEST_F(OnnxOriginTest, ScriptedDocStringsMarkTheirLine) {
  EXPECT_EQ(Of(DocString("  File \"net.py\", line 13\n    def forward(self, x):\n"
                         "        return x.view(-1)\n               ~~~~~~ <--- HERE\n    pass\n")),
            "|net.py|13|return x.view(-1)");
}

TEST_F(OnnxOriginTest, ANodeOfAFunctionFallsBackOnItsCall) {
  const std::string function = Bytes(1, "F") + Bytes(4, "a") + Bytes(5, "b") + Bytes(10, "local") +
                               Bytes(7, Bytes(1, "a") + Bytes(2, "b") + Bytes(4, "Relu"));
  const std::string call =
      Op("F", {"x"}, "y", Bytes(7, "local") + Name("/block/F") + DocString("net.py(3): f"));
  EXPECT_EQ(OfModel(Model(call + Input("x") + Output("y"), Opset("", 17) + Opset("local", 1)) +
                    Bytes(25, function)),
            "block|net.py|3|");
}

TEST_F(OnnxOriginTest, OddTextIsPassedOver) {
  const std::string huge(100'000, 'a');
  for (const std::string& text : std::vector<std::string>{
           "Adds (a, b): see the paper", "Step (2 of 3): add", "): (", "File \", line 3",
           "File \"a.py\", line -1", "File \"a.py\", line 99999999999", "<--- HERE", "['", "'",
           huge + "(1): f", "['" + huge + "', 'add']"}) {
    EXPECT_EQ(Of(DocString(text) + Property("stack_trace", text) + Property("name_scopes", text)),
              "||0|")
        << text.substr(0, 40);
  }
  EXPECT_EQ(Of(Bytes(9, "\x0a\x7f")), "||0|");
  EXPECT_LT(Of(Property("stack_trace", "File \"a.py\", line 1\n" + huge)).size(), 300);
}

}  // namespace
}  // namespace shapeproof
