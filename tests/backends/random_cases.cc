#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "tests/backends/harness.h"

namespace shapeproof {
namespace {

using enum DType;

class CaseList {
 public:
  int64_t Pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }

  // Between `low` and `high`; an integer dtype truncates.
  Tensor Random(DType dtype, const Shape& shape, double low = -1, double high = 1) {
    std::vector<double> values(ElementCount(shape));
    for (double& value : values) {
      value = dtype == kBool ? Pick(0, 1) : low + (high - low) * (Pick(1, 99999) / 1e5);
    }
    return TensorOf(dtype, shape, values);
  }

  // Valid for an axis of `dim` elements, negative ones included.
  Tensor Indices(DType dtype, const Shape& shape, int64_t dim) {
    return Random(dtype, shape, -dim - 1, dim);
  }

  void Add(Case test) { cases_.push_back(std::move(test)); }
  // Once with the weights constant, and once not.
  void AddWeighted(Case test) {
    Add(test);
    test.constant_weights = true;
    Add(test);
  }
  std::vector<Case> Take() { return std::move(cases_); }

 private:
  std::mt19937_64 engine_{7};
  std::vector<Case> cases_;
};

Tensor Extremes() {
  return TensorOf(kF32, {19},
                  {NAN, INFINITY, -INFINITY, 0, -0.0, 3e38, -3e38, 88.7, 89, -87, -104, 1e-30, 3.9,
                   -3.95, 9, -9.1, 1e20, 1, NAN});
}

void AddBroadcasts(CaseList& list, const Shape& a, const Shape& b, const Shape& out) {
  for (const DType dtype : {kF32, kF64, kI32, kI64, kU8}) {
    const Tensor x = list.Random(dtype, a, -9, 9);
    const Tensor y = list.Random(dtype, b, 1, 5);
    for (const char* op : {"Add", "Sub", "Mul", "Div", "Mod", "Max", "Min"})
      list.Add({op, {x, y}, {{dtype, out}}});
    for (const char* op : {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"})
      list.Add({op, {x, y}, {{kBool, out}}});
    list.Add({"Sum", {y, y, x}, {{dtype, out}}});
    list.Add({"Where", {list.Random(kBool, b), x, y}, {{dtype, out}}});
    if (dtype != kU8) list.Add({"Pow", {x, list.Random(kI64, b, 0, 4)}, {{dtype, out}}});
  }
  for (const char* op : {"And", "Or", "Xor", "Equal"}) {
    list.Add({op, {list.Random(kBool, a), list.Random(kBool, b)}, {{kBool, out}}});
  }
}

void AddIndexing(CaseList& list, DType dtype, DType index) {
  const Shape shape = {5, 7, 9};
  const Tensor data = list.Random(dtype, shape, 0, 3);
  for (int64_t axis = 0; axis < 3; ++axis) {
    const KernelParams params = {{"axis", {axis}}};
    Shape gathered = shape;
    gathered[axis] = 4;
    list.Add(
        {"Gather", {data, list.Indices(index, {4}, shape[axis])}, {{dtype, gathered}}, params});
    Shape extents = {4, 6, 9};
    extents[axis] = 11;
    const Tensor indices = list.Indices(index, extents, shape[axis]);
    list.Add({"GatherElements", {data, indices}, {{dtype, extents}}, params});
    const Tensor tuples = list.Indices(index, {13, axis + 1}, 5);
    Shape rows(shape.begin() + axis, shape.end());
    rows[0] = 13;
    list.Add({"GatherND", {data, tuples}, {{dtype, rows}}, {{"batch_dims", {0}}}});
    for (const std::string reduction : {"none", "add", "mul", "max", "min"}) {
      if (dtype == kF16 && reduction != "none") continue;
      const Attributes attributes = {{"reduction", reduction}};
      list.Add({"ScatterElements",
                {data, indices, list.Random(dtype, extents, 0, 3)},
                {{dtype, shape}},
                params,
                attributes});
      list.Add({"ScatterND",
                {data, tuples, list.Random(dtype, rows, 0, 3)},
                {{dtype, shape}},
                {},
                attributes});
    }
  }
  list.Add({"GatherND",
            {data, list.Indices(index, {5, 3, 1}, 7)},
            {{dtype, {5, 3, 9}}},
            {{"batch_dims", {1}}}});
}

void AddRandomWindow(CaseList& list, const std::string& op, DType dtype) {
  const bool transposed = op == "ConvTranspose";
  const bool pools = op == "MaxPool";
  const int64_t axes = list.Pick(1, 3);
  const int64_t groups = pools ? 1 : list.Pick(1, 3);
  const int64_t ins = list.Pick(1, 3);
  const int64_t outs = pools ? ins : list.Pick(0, 1) * list.Pick(0, 7) + 1;
  Shape in = {list.Pick(1, 2), groups * ins};
  Shape out = {in[0], groups * outs};
  Shape weights = transposed ? Shape{groups * ins, outs} : Shape{groups * outs, ins};
  KernelParams params = {{"group", {groups}}};
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t kernel = list.Pick(1, 3), stride = list.Pick(1, 2), dilation = list.Pick(1, 2);
    const int64_t pad = list.Pick(transposed ? -1 : 0, 2);
    const int64_t size = list.Pick(1, axes == 1 ? 70 : 12 / axes + 1);
    const int64_t reach = (kernel - 1) * dilation + 1;
    const int64_t places =
        transposed ? (size - 1) * stride + reach - pad : (size + 2 * pad - reach) / stride + 1;
    in.push_back(size);
    out.push_back(std::max<int64_t>(1, places + list.Pick(0, 1)));
    weights.push_back(kernel);
    params["kernel"].push_back(kernel);
    params["strides"].push_back(stride);
    params["dilations"].push_back(dilation);
    params["pads_begin"].push_back(pad);
  }
  if (pools) {
    const OutputSpec indices = {list.Pick(0, 2) == 0 ? kI64 : kUnknown, out};
    list.Add({op,
              {list.Random(dtype, in, -9, 9)},
              {{dtype, out}, indices},
              params,
              {{"storage_order", list.Pick(0, 1)}}});
    return;
  }
  const Tensor bias = list.Pick(0, 1) == 0 ? list.Random(dtype, {out[1]}) : Tensor{};
  list.AddWeighted({op,
                    {list.Random(dtype, in), list.Random(dtype, weights), bias},
                    {{dtype, out}},
                    params,
                    {{"group", groups}}});
}

}  // namespace

std::vector<Case> ElementwiseCases() {
  CaseList list;
  AddBroadcasts(list, {3, 37}, {3, 37}, {3, 37});
  AddBroadcasts(list, {3, 37}, {}, {3, 37});
  AddBroadcasts(list, {3, 1}, {3, 19}, {3, 19});
  AddBroadcasts(list, {2, 1, 21}, {5, 1}, {2, 5, 21});
  AddBroadcasts(list, {}, {1}, {1});
  // Large enough to be split between threads, in the middle of a row.
  const Tensor large = list.Random(kF32, {131, 401}, -6, 6);
  list.Add({"Sub", {large, list.Random(kF32, {131, 1})}, {{kF32, large.shape}}});
  list.Add({"Less", {large, list.Random(kF32, {401})}, {{kBool, large.shape}}});
  list.Add({"Erf", {large}, {{kF32, large.shape}}});
  for (const Tensor& x : {list.Random(kF32, {1003}, -10, 10), list.Random(kF64, {9}), Extremes()}) {
    for (const char* op : {"Neg", "Abs", "Relu", "Sigmoid", "Tanh", "Erf", "Sqrt", "Exp", "Log",
                           "Reciprocal", "Floor", "Ceil", "Sin", "Cos", "Max"}) {
      list.Add({op, {x}, {{x.dtype, x.shape}}});
    }
    for (const double exponent : {2.0, 3.0, 0.5})
      list.Add({"Pow", {x, TensorOf(kF32, {}, {exponent})}, {{x.dtype, x.shape}}});
    list.Add({"Max", {x, list.Random(x.dtype, x.shape)}, {{x.dtype, x.shape}}});
    list.Add({"Min", {list.Random(x.dtype, {}), x}, {{x.dtype, x.shape}}});
    list.Add({"IsNaN", {x}, {{kBool, x.shape}}});
  }
  list.Add({"Not", {list.Random(kBool, {9})}, {{kBool, {9}}}});
  const auto castable = {kBool, kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64, kF16, kF32, kF64};
  for (const DType to : castable) {
    for (const DType from : castable)
      list.Add({"Cast", {list.Random(from, {9}, -7e4, 7e4)}, {{to, {9}}}});
    list.Add({"Cast", {Extremes()}, {{to, Extremes().shape}}});
    list.Add({"ConstantOfShape",
              {Int64s({1}, {9})},
              {{to, {9}}},
              {},
              {{"value", StoredTensor::Of(list.Random(to, {1}, 1, 9))}}});
  }
  for (const DType dtype : {kF32, kI16, kI64}) {
    list.Add({"Range",
              {TensorOf(dtype, {}, {5}), TensorOf(dtype, {}, {-9}), TensorOf(dtype, {}, {-2})},
              {{dtype, {7}}}});
  }
  return list.Take();
}

std::vector<Case> MovementCases() {
  CaseList list;
  for (const DType dtype : {kU8, kF16, kF32, kI64}) {
    const auto random = [&](const Shape& shape) { return list.Random(dtype, shape, 0, 250); };
    const Tensor x = random({2, 9, 3, 35});
    std::vector<int64_t> perm = {0, 1, 2, 3};
    do {
      Shape out = perm;
      for (int64_t& dim : out) dim = x.shape[dim];
      list.Add({"Transpose", {x}, {{dtype, out}}, {{"perm", perm}}});
    } while (std::next_permutation(perm.begin(), perm.end()));
    list.Add({"Slice",
              {x},
              {{dtype, {1, 3, 2, 12}}},
              {{"starts", {1, 8, 0, 34}}, {"steps", {INT64_MAX, -3, 2, -3}}}});
    list.Add({"Slice",
              {x},
              {{dtype, {2, 4, 3, 20}}},
              {{"starts", {0, 1, 2, 7}}, {"steps", {1, 2, -1, 1}}}});
    list.Add({"Expand", {random({3, 1, 5, 1}), Int64s({1}, {7})}, {{dtype, {2, 3, 4, 5, 7}}}});
    list.Add({"Split",
              {x},
              {{dtype, {2, 9, 3, 1}}, {dtype, {2, 9, 3, 0}}, {dtype, {2, 9, 3, 34}}},
              {{"axis", {3}}}});
    list.Add({"Concat",
              {x, random({2, 0, 3, 35}), random({2, 2, 3, 35})},
              {{dtype, {2, 11, 3, 35}}},
              {{"axis", {1}}}});
    AddIndexing(list, dtype, dtype == kF32 ? kI64 : kI32);
  }
  const Tensor large = list.Random(kF32, {131, 401});
  list.Add({"Transpose", {large}, {{kF32, {401, 131}}}, {{"perm", {1, 0}}}});
  list.Add(
      {"Gather", {large, list.Indices(kI64, {99}, 131)}, {{kF32, {99, 401}}}, {{"axis", {0}}}});
  list.Add({"ScatterND", {large, list.Indices(kI64, {131, 1}, 131), large}, {{kF32, large.shape}}});
  return list.Take();
}

std::vector<Case> ProductCases() {
  CaseList list;
  const std::vector<std::array<Shape, 3>> shapes = {{{{7}, {7}, {}}},
                                                    {{{7}, {7, 33}, {33}}},
                                                    {{{2, 5, 7}, {7}, {2, 5}}},
                                                    {{{7}, {3, 7, 5}, {3, 5}}},
                                                    {{{3, 0}, {0, 5}, {3, 5}}},
                                                    {{{2, 1, 7, 9}, {3, 9, 17}, {2, 3, 7, 17}}},
                                                    {{{2, 5, 3}, {1, 1, 3, 64}, {1, 2, 5, 64}}},
                                                    {{{67, 19}, {19, 70}, {67, 70}}}};
  for (const DType dtype : {kF32, kF64, kI32, kI64}) {
    for (const auto& [a, b, out] : shapes) {
      list.AddWeighted(
          {"MatMul", {list.Random(dtype, a, -3, 3), list.Random(dtype, b, -2, 2)}, {{dtype, out}}});
    }
  }
  // Deep enough for several passes, and tall enough for several blocks of rows.
  list.AddWeighted({"MatMul",
                    {list.Random(kF32, {7, 3101}), list.Random(kF32, {3101, 17}, -0.1, 0.1)},
                    {{kF32, {7, 17}}}});
  list.AddWeighted(
      {"MatMul", {list.Random(kF32, {371, 183}), list.Random(kF32, {183, 3})}, {{kF32, {371, 3}}}});
  for (int64_t i = 0; i < 24; ++i) {
    const int64_t m = i % 13 + 1, n = list.Pick(1, 70), k = list.Pick(0, 20);
    const int64_t trans_a = i % 2, trans_b = i / 2 % 2;
    const std::vector<Shape> addends = {{}, {n}, {m, 1}, {m, n}};
    list.AddWeighted(
        {"Gemm",
         {list.Random(kF32, trans_a != 0 ? Shape{k, m} : Shape{m, k}),
          list.Random(kF32, trans_b != 0 ? Shape{n, k} : Shape{k, n}),
          i % 5 < 4 ? list.Random(kF32, addends[i % 5]) : Tensor{}},
         {{kF32, {m, n}}},
         {},
         {{"alpha", 0.5F}, {"beta", -2.0F}, {"transA", trans_a}, {"transB", trans_b}}});
  }
  return list.Take();
}

std::vector<Case> WindowCases() {
  CaseList list;
  for (const char* op : {"Conv", "ConvTranspose", "MaxPool"}) {
    for (int i = 0; i < 30; ++i) AddRandomWindow(list, op, i == 0 ? kF64 : kF32);
  }
  AddRandomWindow(list, "MaxPool", kI8);
  AddRandomWindow(list, "MaxPool", kU8);
  const KernelParams params = {
      {"kernel", {3}}, {"strides", {1}}, {"dilations", {1}}, {"pads_begin", {1}}, {"group", {1}}};
  list.Add({"MaxPool", {Tensor{kF32, {1, 1, 19}, Extremes().data}}, {{kF32, {1, 1, 19}}}, params});
  // A pass over the depth ends between two taps of one channel.
  list.AddWeighted({"Conv",
                    {list.Random(kF32, {1, 131, 70}), list.Random(kF32, {7, 131, 3})},
                    {{kF32, {1, 7, 70}}},
                    params});
  list.AddWeighted(
      {"Conv",
       {list.Random(kF32, {1, 0, 5}), list.Random(kF32, {2, 0, 3}), list.Random(kF32, {2})},
       {{kF32, {1, 2, 5}}},
       params});
  return list.Take();
}

std::vector<Case> ReductionCases() {
  CaseList list;
  const auto add_reductions = [&](const Tensor& x, const std::vector<int64_t>& axes) {
    Shape out = x.shape;
    for (const int64_t axis : axes) out[axis] = 1;
    for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"})
      list.Add({op, {x}, {{x.dtype, out}}, {{"axes", axes}}});
  };
  const auto add_softmaxes = [&](const Tensor& x, const std::vector<int64_t>& axes) {
    for (const char* op : {"Softmax", "LogSoftmax"})
      list.Add({op, {x}, {{x.dtype, x.shape}}, {{"axes", axes}}});
  };
  for (const DType dtype : {kF32, kF64, kI32, kI64}) {
    const Tensor x = list.Random(dtype, {3, 5, 37}, -4, 4);
    for (const auto& axes : std::vector<Shape>{{}, {0}, {1}, {2}, {0, 2}, {1, 2}})
      add_reductions(x, axes);
    add_reductions(list.Random(dtype, {3, 0}), {1});
    if (!IsFloat(dtype)) continue;
    for (const auto& axes : std::vector<Shape>{{0}, {2}, {0, 1}, {1, 2}}) add_softmaxes(x, axes);
    list.Add({"GlobalAveragePool", {x}, {{dtype, {3, 5, 1}}}});
    for (const Shape& affine : std::vector<Shape>{{37}, {5, 1}, {}, {3, 1, 37}}) {
      const Tensor scale = list.Random(dtype, affine);
      list.Add({"LayerNormalization", {x, scale}, {{dtype, x.shape}}, {{"axis", {2}}}});
      list.Add({"LayerNormalization",
                {x, scale, list.Random(dtype, {37})},
                {{dtype, x.shape}, {kF32, {3, 1, 1}}, {kF32, {3, 1, 1}}},
                {{"axis", {1}}},
                {{"epsilon", 0.1F}}});
    }
  }
  for (const Tensor& x :
       {list.Random(kF32, {17, 2501}), Tensor{kF32, {1, 19}, Extremes().data},
        TensorOf(kF32, {2, 3}, {-INFINITY, 1, -3e38, -INFINITY, -INFINITY, -INFINITY})}) {
    add_reductions(x, {1});
    add_softmaxes(x, {1});
  }
  return list.Take();
}

}  // namespace shapeproof
