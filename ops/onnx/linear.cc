#include "ops/onnx/common.h"
#include "ops/onnx/families.h"

namespace shapeproof::onnx {
namespace {

void RequireTypes(Rule& rule, int opset, const Term& a, const Term& b) {
  rule.Require("type", IsType(a, Floats(opset, 13) | kWideIntegers.If(opset >= 9)))
      .Require("same_type", SameType(a, b));
}

void RequireInnerDim(Rule& rule, const Term& columns, const Term& rows) {
  rule.Require("inner_dim",
               Saying(columns == rows, "A has {} columns and B has {} rows", {columns, rows}));
}

void MatMul(Rule& rule, int opset) {
  const Term a = Input(0, "A"), b = Input(1, "B");
  const Term a_batch = Part(a.shape(), 0, -2), b_batch = Part(b.shape(), 0, -2);
  // A vector operand has no row or column axis to keep.
  const Term rows = Part(a.shape(), -2, -1);
  const Term columns = If(b.rank() > 1, From(b.shape(), -1), List({}));
  RequireTypes(rule, opset, a, b);
  rule.Takes({a, b}).Require("rank", a.rank() >= 1 && b.rank() >= 1);
  RequireInnerDim(rule, a.dim(-1), b.dim(If(b.rank() > 1, -2, 0)));
  rule.Require("broadcast", Broadcasts(a_batch, b_batch))
      .Gives(Output(0, "Y"), a.dtype(), Join(Broadcast(a_batch, b_batch), Join(rows, columns)));
}

void Gemm(Rule& rule, int opset) {
  const Term a = Input(0, "A"), b = Input(1, "B"), c = Input(2, "C");
  const Term a_rows = Named("a_rows", If(IntAttr("transA", 0) != 0, 1, 0));
  const Term b_rows = Named("b_rows", If(IntAttr("transB", 0) != 0, 1, 0));
  const Term shape = Named("result", List({a.dim(a_rows), b.dim(1 - b_rows)}));
  RequireTypes(rule, opset, a, b);
  rule.Takes({a, b, c}, opset >= 11 ? 2 : 3)
      .Accepts({Attr(kFloat, "alpha"), Attr(kFloat, "beta")})
      .Require("rank", a.rank() == 2 && b.rank() == 2);
  RequireInnerDim(rule, a.dim(1 - a_rows), b.dim(b_rows));
  rule.Require("bias", If(c.present(), SameType(c, a) && BroadcastsTo(c, shape)))
      .Gives(Output(0, "Y"), a.dtype(), shape);
}

}  // namespace

void AddLinear(Registry& registry) {
  registry.Add("MatMul", kAlways, MatMul);
  registry.Add("Gemm", kAlways, Gemm);
}

}  // namespace shapeproof::onnx
