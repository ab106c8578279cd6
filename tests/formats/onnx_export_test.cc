#include "engine/formats/onnx/export.h"
#include "engine/graph/patch.h"
#include "tests/formats/files.h"
#include "tests/formats/onnx_messages.h"

namespace shapeproof {
namespace {

using namespace messages;

class OnnxExportTest : public FileTest {
 protected:
  const Graph& Read(const std::string& bytes) {
    source_ = ReadOnnxLazily(Write("m.onnx", bytes)).value();
    return source_.graph;
  }
  std::string Written(GraphPatch& patch, const ExportOptions& options = {}) const {
    return ExportOnnx(std::move(patch).Apply().value(), source_, options).value();
  }
  ValueId Id(const std::string& name) const {
    const std::vector<Value>& values = source_.graph.values;
    return std::ranges::find(values, name, &Value::name) - values.begin();
  }
  static ValueId Add(GraphPatch& patch, const char* op, ValueId input, const char* output) {
    return patch.AddNode({op, "", op, 17, {input}, {patch.AddValue(output)}}).outputs[0];
  }

  // These spell the fields in the order in which they are written.
  static std::string Named(const std::string& name, const std::string& op,
                           const std::vector<std::string>& inputs, const std::string& output,
                           const std::string& rest = "") {
    std::string node;
    for (const std::string& input : inputs) node += Bytes(1, input);
    return Bytes(1, node + Bytes(2, output) + Bytes(3, name) + Bytes(4, op) + rest);
  }
  static std::string Constant(const std::string& output) {
    return Op("Constant", {}, output, Attr("value_string", Bytes(4, "text")));
  }
  static std::string Call(const std::string& input, const std::string& output) {
    return Named("call", "F", {input}, output, Attr("k", Int(3, 1)) + Bytes(7, "my"));
  }
  // F(a) is Softmax<axis = @k>(Neg(a)).
  static std::string WithFunction(const std::string& graph) {
    const auto node = [](const std::string& in_graph) { return "\x3a" + in_graph.substr(1); };
    return Model(graph, Opset("", 17) + Opset("my", 1)) +
           Bytes(25, Bytes(1, "F") + Bytes(4, "a") + Bytes(5, "c") +
                         node(Named("neg", "Neg", {"a"}, "b")) +
                         node(Named("soft", "Softmax", {"b"}, "c", Attr("axis", Bytes(21, "k")))) +
                         Bytes(10, "my"));
  }

  OnnxGraph source_;
};

TEST_F(OnnxExportTest, AnUnchangedGraphGivesTheSameBytes) {
  const std::string unknown = Bytes(99, "new"), dims = NamedDim("?") + FixedDim(-1);
  Write("w.bin", "12345678");
  const std::string body = Op("Neg", {"x"}, "r") + Bytes(2, "body") + Output("r") + unknown;
  const std::string graph =
      Op("Relu", {"x"}, "a", Bytes(6, "doc") + Bytes(7, "ai.onnx") + unknown) + Constant("c") +
      Op("If", {"c"}, "b", Attr("then_branch", Bytes(6, body) + Bytes(13, "doc"))) +
      Call("b", "y") + Constant("unread") + Bytes(2, "name") +
      Initializer(TensorHeader("large", DType::kU8, {20000}) + Bytes(9, std::string(20000, 'w'))) +
      Initializer(TensorHeader("far", DType::kI64, {1}) +
                  Bytes(13, Bytes(1, "location") + Bytes(2, "w.bin")) + Int(14, 1)) +
      Bytes(10, "doc") + Input("far", Typed(DType::kI64, NamedDim("n"))) +
      Input("x", Typed(DType::kF32, dims) + unknown) + Output("y") +
      Annotation("stale", Typed(DType::kF32, "")) + Annotation("a", Typed(DType::kF32, dims)) +
      Bytes(15, Bytes(1, TensorHeader("sparse", DType::kI64, {1}) + Bytes(9, "12345678")) +
                    Bytes(2, Packed(1, {1}) + Int(2, 7) + Packed(7, {2})) + Int(3, 4)) +
      unknown;
  const std::string model = WithFunction(graph) + unknown;
  GraphPatch patch(Read(model));
  EXPECT_TRUE(source_.graph.values[Id("far")].overridable);
  EXPECT_EQ(Written(patch), model);
}

TEST_F(OnnxExportTest, MetadataIsReplacedByKey) {
  const auto entry = [](const char* key, const char* value) {
    return Bytes(14, Bytes(1, key) + Bytes(2, value));
  };
  const std::string model = Model(Input("x") + Output("x"));
  GraphPatch patch(Read(entry("a", "1") + entry("b", "2") + entry("c", "3") + model));
  EXPECT_EQ(Written(patch, {{{"a", "4"}, {"b", std::nullopt}}}),
            model + entry("c", "3") + entry("a", "4"));
}

TEST_F(OnnxExportTest, AConstantGivesWayToAComputedValue) {
  const std::string ports = Input("x") + Output("y");
  GraphPatch patch(Read(Model(Constant("to") + Op("Reshape", {"x", "to"}, "y", Bytes(6, "doc")) +
                              ports + Annotation("to", Typed(DType::kI64, "")))));
  patch.Shunt(Id("to"), Add(patch, "Shape", Id("x"), "x"));
  patch.Erase(Id("to"));
  EXPECT_EQ(Written(patch), Model(Named("Shape", "Shape", {"x"}, "x#2") +
                                  Op("Reshape", {"x", "x#2"}, "y", Bytes(6, "doc")) + ports));
}

TEST_F(OnnxExportTest, AConstantNodeComesBeforeANewReader) {
  const std::string relu = Op("Relu", {"x"}, "y"), ports = Input("x") + Output("y");
  GraphPatch patch(Read(Model(relu + Constant("c") + Constant("d") + ports)));
  Add(patch, "Neg", Id("d"), "n");
  EXPECT_EQ(Written(patch),
            Model(Constant("d") + Named("Neg", "Neg", {"d"}, "n") + relu + Constant("c") + ports));
}

TEST_F(OnnxExportTest, ANewConstantIsAnInputTooBeforeIr4) {
  const std::string ports = Input("x") + Output("x");
  GraphPatch patch(Read(Int(1, 3) + Bytes(7, ports) + Opset("", 7)));
  const auto element = std::make_shared<uint8_t>('e');
  patch.AddConstant("c", StoredTensor::Of({DType::kU8, {1}, element}));
  const std::string graph = Initializer(Int(1, 1) + Int(2, 2) + Bytes(8, "c") + Bytes(9, "e")) +
                            Input("x") + Input("c", Typed(DType::kU8, FixedDim(1))) + Output("x");
  EXPECT_EQ(Written(patch), Int(1, 3) + Bytes(7, graph) + Opset("", 7));
}

TEST_F(OnnxExportTest, ABodyDoesNotHideWhatIsReadInIt) {
  const auto model = [](const std::string& nodes, const std::string& own) {
    const std::string body = nodes + Op("Abs", {own}, "r") + Input(own) + Output("r");
    return Model(Op("Scan", {"x"}, "y", Attr("body", Bytes(6, body))) + Input("x") + Output("y"));
  };
  const Graph& graph = Read(model("", "x"));
  GraphPatch patch(graph);
  patch.MoveBefore(graph.nodes[0].bodies.at("body").nodes[0]);
  Add(patch, "Shape", graph.inputs[0], "s");
  EXPECT_EQ(Written(patch), model(Named("Shape", "Shape", {"x"}, "s"), "x#2"));
}

TEST_F(OnnxExportTest, AConstantOfABodyMovesOutForAnOuterReader) {
  const auto branch = [](const std::string& nodes) {
    const std::string body = nodes + Op("Abs", {"c"}, "r") + Output("r");
    return Op("If", {"x"}, "y", Attr("then_branch", Bytes(6, body))) + Input("x") + Output("y");
  };
  GraphPatch patch(Read(Model(branch(Constant("c")))));
  Add(patch, "Neg", Id("c"), "n");
  EXPECT_EQ(Written(patch), Model(Constant("c") + Named("Neg", "Neg", {"c"}, "n") + branch("")));
}

TEST_F(OnnxExportTest, ACallWithOtherOperandsStaysACall) {
  const std::string ports = Input("x") + Output("y");
  GraphPatch patch(Read(WithFunction(Call("x", "y") + ports)));
  patch.Shunt(Id("x"), Add(patch, "Abs", Id("x"), "g"));
  EXPECT_EQ(Written(patch), WithFunction(Named("Abs", "Abs", {"x"}, "g") + Call("g", "y") + ports));
}

TEST_F(OnnxExportTest, ACallIsInlinedWhenAskedOrWhenItsInsideIsRead) {
  const std::string ports = Input("x") + Output("y");
  const std::string inlined =
      Named("call/neg", "Neg", {"x"}, "call/b") +
      Named("call/soft", "Softmax", {"call/b"}, "y", Attr("axis", Int(3, 1)));
  const Graph& graph = Read(WithFunction(Call("x", "y") + ports));
  GraphPatch none(graph), taps(graph);
  EXPECT_EQ(Written(none, {.inline_calls = true}), WithFunction(inlined + ports));
  taps.MoveToEnd(graph);
  Add(taps, "Abs", Id("call/b"), "t");
  EXPECT_EQ(Written(taps), WithFunction(inlined + Named("Abs", "Abs", {"call/b"}, "t") + ports));
}

TEST_F(OnnxExportTest, OnlyACallThatIsChangedIsInlined) {
  const Graph& graph =
      Read(WithFunction(Call("x", "t") + Call("t", "y") + Input("x") + Output("y")));
  GraphPatch patch(graph);
  const Node& softmax = graph.nodes[3];
  patch.MoveBefore(softmax);
  patch.Shunt(softmax.inputs[0], Add(patch, "Abs", softmax.inputs[0], "g"));
  EXPECT_EQ(Written(patch),
            WithFunction(Call("x", "t") + Named("call/neg", "Neg", {"t"}, "call/b#2") +
                         Named("Abs", "Abs", {"call/b#2"}, "g") +
                         Named("call/soft", "Softmax", {"g"}, "y", Attr("axis", Int(3, 1))) +
                         Input("x") + Output("y")));
}

TEST_F(OnnxExportTest, AGraphWithNoFileIsReadBack) {
  const Attributes attributes = {
      {"f", 0.5f}, {"is", std::vector<int64_t>{1, -2}}, {"s", std::string("a")}};
  Graph graph;
  graph.values = {{"x", {DType::kF32, {{"n"}}}, {}}, {"y", {}, {}}};
  graph.nodes = {{"node", "my", "Op", 2, {0}, {1}, attributes, {}, {.file = "a.cc", .line = 3}}};
  graph.inputs = {0};
  graph.outputs = {1};
  const Graph& read = Read(ExportOnnx(graph, 18).value());
  const Node& node = read.nodes.at(0);
  EXPECT_EQ(read.opset, 18);
  EXPECT_EQ(read.values[read.inputs.at(0)].declared.shape, graph.values[0].declared.shape);
  EXPECT_EQ(std::tie(node.domain, node.opset, node.origin.line), std::tuple("my", 2, 3));
  EXPECT_EQ(std::get<float>(node.attributes.at("f")), 0.5f);
  EXPECT_THAT(std::get<std::vector<int64_t>>(node.attributes.at("is")),
              testing::ElementsAre(1, -2));
  EXPECT_EQ(std::get<std::string>(node.attributes.at("s")), "a");
}

}  // namespace
}  // namespace shapeproof
