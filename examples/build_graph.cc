// Builds a graph with a fault, sees the report point at its line, mends it, saves it and runs it.
// Usage: build_graph [FILE.onnx]

#include <iostream>
#include <shapeproof/shapeproof.hpp>

namespace sp = shapeproof::api;

int main(int count, char** words) try {
  const sp::Dim batch("batch"), seq("seq");
  sp::Builder b;
  const sp::Value ids = b.Input("ids", sp::DType::kI64, {batch, seq});
  const sp::Value tokens = b.Constant(sp::Tensor::Of<float>({3, 2}, {0, 1, 2, 3, 4, 5}), "tokens");
  const sp::Value places = b.Constant(sp::Tensor(sp::DType::kF32, {512, 2}), "places");
  const sp::Value token = b.Op("Gather", {tokens, ids});
  const sp::Value place = b.Op("Gather", {places, b.Op("Range", {0, seq, 1})});
  // The 2 becomes an f32, since Mul requires equal dtypes.
  b.Output("hidden", token * 2 + place);

  // There are 512 places, and nothing limits seq.
  std::cout << sp::Check(b.Build()).Text() << '\n';

  b.Assume(seq <= 512);
  b.AssumeValues(ids, 0, 2);
  const sp::Model model = b.Build();
  std::cout << "with the assumptions: " << ToString(sp::Check(model).verdict()) << '\n';
  if (count > 1) model.Save(words[1]);

  const sp::Session session(model);
  const sp::RunResult result = session.Run({{"ids", sp::Tensor::Of<int64_t>({1, 2}, {2, 0})}});
  std::cout << "hidden:";
  for (const float element : result.outputs.at("hidden").elements<float>()) {
    std::cout << ' ' << element;
  }
  std::cout << '\n';
} catch (const sp::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
