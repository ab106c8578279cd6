// Averages each sequence of a batch. The sequences lie end to end, with no padding.

#include <iostream>
#include <shapeproof/shapeproof.hpp>

namespace sp = shapeproof::api;

namespace {

void Show(const sp::Session& session, const std::vector<int64_t>& offsets) {
  try {
    const sp::RunResult result =
        session.Run({{"tokens", sp::Tensor::Of<float>({4, 2}, {1, 10, 2, 20, 6, 60, 7, 70})},
                     {"offsets", sp::Tensor::Of<int64_t>({std::ssize(offsets)}, offsets)}});
    std::cout << "means:";
    for (const float mean : result.outputs.at("means").elements<float>()) std::cout << ' ' << mean;
    std::cout << '\n';
  } catch (const sp::CheckFailure& failure) {
    std::cout << "refused: " << failure.what() << '\n';
  }
}

}  // namespace

int main() try {
  sp::Builder b;
  const sp::Value tokens = b.Input("tokens", sp::DType::kF32, {sp::Dim("total"), 2});
  const sp::Value offsets = b.Input("offsets", sp::DType::kI64, {sp::Dim("ends", 2)});
  const sp::Value sequences = b.AsNested(tokens, offsets);  // [ends - 1, ragged, 2]
  b.Output("means", b.Op("ReduceMean", {sequences, {1}}, {{"keepdims", 0}}));
  const sp::Model model = b.Build();

  // Nothing is known of the offsets, so they are checked at run time.
  std::cout << sp::Check(model).Text() << '\n';
  const sp::Session session(model);
  Show(session, {0, 3, 4});
  Show(session, {0, 3, 2, 4});
} catch (const sp::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
