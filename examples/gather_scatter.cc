// Two operators of a user's own: a gather and a scatter as PyTorch has them, whose indices may be
// smaller than the source and the updates. Each is then proved, refuted, and deferred to run time.

#include <iostream>
#include <shapeproof/shapeproof.hpp>

namespace sp = shapeproof::api;
using enum sp::DType;

namespace {

// What the two share.
void DeclareIndexing(sp::Operator& op, const sp::Term& source, const sp::Term& indices) {
  op.Require("type", source.dtype() == kF32)
      .Require("index_type", indices.dtype() == kI64)
      .Require("same_rank", indices.rank() == source.rank());
  const sp::Term axis = op.Axis("axis", source, 0);
  op.Require("extent", ForAll(0, source.rank(),
                              [&](const sp::Term& d) {
                                return If(d != axis, indices.dim(d) <= source.dim(d));
                              }))
      .Require("index_in_bounds", AllWithin(indices, 0, source.dim(axis) - 1));
}

// Where element `i` of the indices lies in another tensor, with `index` in place of its coordinate
// on `axis`. An axis of -1 replaces none.
int64_t PlaceIn(const sp::Tensor& other, const sp::Tensor& indices, int64_t i, int64_t axis = -1,
                int64_t index = 0) {
  int64_t place = 0;
  for (int64_t d = std::ssize(indices.shape()) - 1, stride = 1; d >= 0; --d) {
    place += stride * (d == axis ? index : i % indices.shape()[d]);
    i /= indices.shape()[d];
    stride *= other.shape()[d];
  }
  return place;
}

// The kernels check nothing: what is not proved is checked before they are called.
void Gather(const sp::KernelCall& call) {
  const sp::Tensor &source = call.inputs[0], &indices = call.inputs[1];
  const auto axis = std::get<int64_t>(call.attributes.at("axis"));
  const auto from = source.elements<float>(), to = call.outputs[0].elements<float>();
  for (int64_t i = 0; const int64_t index : indices.elements<int64_t>()) {
    to[i] = from[PlaceIn(source, indices, i, axis, index)];
    ++i;
  }
}

void Scatter(const sp::KernelCall& call) {
  const sp::Tensor &source = call.inputs[0], &indices = call.inputs[1], &updates = call.inputs[2];
  const auto axis = std::get<int64_t>(call.attributes.at("axis"));
  const auto from = updates.elements<float>(), to = call.outputs[0].elements<float>();
  std::ranges::copy(source.elements<float>(), to.begin());
  for (int64_t i = 0; const int64_t index : indices.elements<int64_t>()) {
    to[PlaceIn(source, indices, i, axis, index)] = from[PlaceIn(updates, indices, i)];
    ++i;
  }
}

void RegisterGather() {
  sp::Operator op("com.example.Gather");
  const sp::Term source = op.Input("source"), indices = op.Input("indices");
  const sp::Term output = op.Output("output");
  DeclareIndexing(op, source, indices);
  op.Guarantee("output", output.dtype() == source.dtype() && output.shape() == indices.shape())
      .CpuKernel(Gather)
      .Register();
}

void RegisterScatter() {
  sp::Operator op("com.example.Scatter");
  const sp::Term source = op.Input("source"), indices = op.Input("indices");
  const sp::Term updates = op.Input("updates"), output = op.Output("output");
  op.Require("updates_type", updates.dtype() == source.dtype())
      .Require("updates_rank", updates.rank() == indices.rank())
      .Require("enough_updates", ForAll(0, indices.rank(), [&](const sp::Term& d) {
                 return indices.dim(d) <= updates.dim(d);
               }));
  DeclareIndexing(op, source, indices);
  op.Guarantee("output", output.dtype() == source.dtype() && output.shape() == source.shape())
      .CpuKernel(Scatter)
      .Register();
}

sp::Model Use(const std::string& op) {
  const sp::Dim rows("rows"), used_rows("used_rows");
  sp::Builder b;
  std::vector<sp::Operand> inputs = {b.Input("source", kF32, {rows, 4}),
                                     b.Input("indices", kI64, {used_rows, 2})};
  if (op == "com.example.Scatter") inputs.emplace_back(b.Input("updates", kF32, {rows, 3}));
  b.Output("output", b.Op(op, inputs, {{"axis", -1}}));
  return b.Build();
}

void ShowVerdict(const char* title, const sp::Model& model, const sp::Domain& domain) {
  const sp::Report report = sp::Check(model, domain);
  std::cout << title << ": " << ToString(report.verdict()) << '\n';
  for (const sp::Finding& finding : report.findings()) {
    std::cout << "  " << ToString(finding.status) << ' ' << finding.constraint << ": "
              << finding.message << '\n';
    for (const auto& [dim, size] : finding.counterexample.value_or(sp::DimSizes())) {
      std::cout << "    " << dim << " = " << size << '\n';
    }
  }
}

void ShowRun(const sp::Session& session, const std::vector<int64_t>& indices) {
  sp::Tensors inputs = {{"source", sp::Tensor::Of<float>({2, 4}, {0, 1, 2, 3, 4, 5, 6, 7})},
                        {"indices", sp::Tensor::Of<int64_t>({1, 2}, indices)}};
  if (session.inputs().size() == 3) {
    inputs["updates"] = sp::Tensor::Of<float>({2, 3}, {10, 20, 30, 40, 50, 60});
  }
  try {
    const sp::Tensor output = session.Run(inputs).outputs.at("output");
    std::cout << "  ran:";
    for (const float element : output.elements<float>()) std::cout << ' ' << element;
    std::cout << '\n';
  } catch (const sp::CheckFailure& failure) {
    std::cout << "  refused by " << failure.constraint << ": " << failure.message << '\n';
  }
}

}  // namespace

int main() try {
  RegisterGather();
  RegisterScatter();
  for (const char* op : {"com.example.Gather", "com.example.Scatter"}) {
    std::cout << sp::OperatorText(op);
    const sp::Model model = Use(op);
    const std::string fits = "used_rows <= rows", in_bounds = "indices=0..3";
    ShowVerdict("rows that fit, and indices in bounds", model,
                {.assume = {fits}, .values = {in_bounds}});
    ShowVerdict("any rows", model, {.values = {in_bounds}});
    ShowVerdict("any indices", model, {.assume = {fits}});
    const sp::Session session(model, {.assume = {fits}});
    ShowRun(session, {3, 1});
    ShowRun(session, {3, 4});
    std::cout << '\n';
  }
} catch (const sp::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
