// Saves a graph that uses every kind of attribute, operand and body, for other tools to read.
// Usage: save_graphs OPSET FILE.onnx

#include <shapeproof/shapeproof.hpp>

using namespace shapeproof::api;

int main(int count, char** words) {
  if (count != 3) return 2;
  const Dim n("n", 1, 8);
  Builder b(std::stoi(words[1]));
  const Value x = b.Input("x", DType::kF32, {n, 2});
  b.Output("leaky", b.Op("LeakyRelu", {x}, {{"alpha", 0.5}}));
  b.Output("turned", b.Op("Transpose", {x}, {{"perm", {1, 0}}}));
  b.Output("padded", b.Op("Pad", {x, std::vector<int>{1, 0, 0, 0}}, {{"mode", "edge"}}));
  b.Output("clipped", b.Op("Clip", {x, {}, 1}));
  b.Output("half", b.Op("Cast", {x}, {{"to", DType::kF16}}) * 0.25);
  b.Output("filled",
           b.Op("ConstantOfShape", {{(n + 1) / 2}}, {{"value", Tensor::Of<int32_t>({1}, {7})}}));
  b.Output("top", b.MultiOp("TopK", 2, {x, {1}})[1]);

  using Operands = std::vector<Operand>;
  b.Output("chosen", b.If(
                         n > 2, [&] { return Operands{x}; }, [&] { return Operands{-x}; })[0]);
  const auto doubling = [](const Value& trip, const std::vector<Value>& carried) {
    return Step{.carried = {carried[0] * 2}, .stacked = {trip}, .again = trip < 2};
  };
  const std::vector<Value> looped = b.Loop({}, true, {x}, doubling);
  b.Output("doubled", looped[0]);
  b.Output("trips", looped[1]);
  const auto adding = [](const std::vector<Value>& sums, const std::vector<Value>& rows) {
    const Value sum = sums[0] + rows[0];
    return Step{.carried = {sum}, .stacked = {sum}};
  };
  b.Output("sums", b.Scan({{0.0, 0.0}}, {x}, adding)[1]);
  b.Build().Save(words[2]);
}
