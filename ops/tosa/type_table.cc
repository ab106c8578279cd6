#include "ops/tosa/type_table.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace shapeproof::tosa {
namespace {

using enum DType;

// In a pattern, this stands for each dtype of a list in turn.
constexpr DType kT = kUnknown;

// What any row with this dtype needs. The tables below add only what this does not say.
Features NeedsOf(DType dtype) {
  if (dtype == kI4) return kInt4;
  if (dtype == kI48) return kInt16;
  if (dtype == kBF16) return kProFp | kBFloat16;
  if (dtype == kF8E4M3FN) return kProFp | kFp8E4M3;
  if (dtype == kF8E5M2) return kProFp | kFp8E5M2;
  return IsFloat(dtype) ? kProFp : 0;
}

TypeTable Rows(const DTypes& pattern, const DTypes& each, Features needs = 0) {
  TypeTable rows;
  for (const DType dtype : each) {
    TypeRow& row = rows.emplace_back(TypeRow{pattern, needs});
    std::replace(row.dtypes.begin(), row.dtypes.end(), kT, dtype);
    for (const DType column : row.dtypes) row.needs |= NeedsOf(column);
    if ((row.needs & (kInt4 | kInt16)) != 0) row.needs |= kProInt;
  }
  return rows;
}

TypeTable operator+(TypeTable rows, const TypeTable& more) {
  rows.insert(rows.end(), more.begin(), more.end());
  return rows;
}

}  // namespace

TypeTable TypeTableOf(const std::string& op) {
  const auto is = [&](absl::string_view names) {
    const std::vector<std::string> list = absl::StrSplit(names, ' ');
    return std::find(list.begin(), list.end(), op) != list.end();
  };
  const DTypes ints = {kI8, kI16, kI32}, floats = {kF16, kBF16, kF32}, fp8 = {kF8E4M3FN, kF8E5M2};
  const DTypes all_floats = {kF16, kBF16, kF32, kF8E4M3FN, kF8E5M2};
  const DTypes unary = {kT, kT}, binary = {kT, kT, kT};
  const auto narrow = [](const DTypes& row) {
    return Rows(row, {kI8}, kProInt) + Rows(row, {kI16}, kInt16);
  };
  const auto numbers = [&](const DTypes& row) {
    return Rows(row, ints, kProInt) + Rows(row, floats);
  };
  const auto wide = [&](const DTypes& row) {
    return Rows(row, {kI32}, kProInt) + Rows(row, floats);
  };

  if (is("erf sigmoid tanh ceil cos exp floor log reciprocal rsqrt sin reduce_product")) {
    return Rows(unary, floats);
  }
  if (is("abs reduce_sum")) return wide(unary);
  if (is("negate reduce_max reduce_min")) return numbers(unary);
  if (is("clamp")) return narrow(unary) + Rows(unary, floats);
  if (is("bitwise_not")) return Rows(unary, ints, kProInt);
  if (is("clz")) return Rows(unary, {kI32}, kProInt);
  if (is("logical_not reduce_all reduce_any")) return Rows(unary, {kBool});

  if (is("add sub")) return Rows(binary, {kI32}) + Rows(binary, floats);
  if (is("mul")) {
    return Rows({kT, kT, kI32}, {kI8, kI16}, kProInt) + Rows(binary, {kI32}) + Rows(binary, floats);
  }
  if (is("intdiv")) return Rows(binary, {kI32});
  if (is("pow")) return Rows(binary, floats);
  if (is("maximum minimum")) return wide(binary);
  if (is("equal greater greater_equal")) return wide({kT, kT, kBool});
  if (is("arithmetic_right_shift bitwise_and bitwise_or bitwise_xor")) {
    return Rows(binary, ints, kProInt);
  }
  if (is("logical_left_shift logical_right_shift")) return Rows(binary, ints);
  if (is("logical_and logical_or logical_xor")) return Rows(binary, {kBool});
  if (is("select")) return Rows({kBool, kT, kT, kT}, {kBool}) + numbers({kBool, kT, kT, kT});
  if (is("table")) return Rows(binary, {kI8}, kProInt) + Rows({kT, kT, kI32}, {kI16}, kInt16);

  if (is("argmax")) return narrow({kT, kI32}) + Rows({kT, kI32}, all_floats);
  if (is("max_pool2d")) return narrow(unary) + Rows(unary, all_floats);
  if (is("avg_pool2d")) {  // Input, accumulator, output.
    return narrow({kT, kI32, kT}) + Rows({kT, kF32, kT}, floats) +
           Rows({kT, kF16, kT}, {kF16, kF8E4M3FN, kF8E5M2});
  }
  if (is("conv2d conv3d depthwise_conv2d transpose_conv2d")) {  // The weight comes second.
    return Rows({kI8, kT, kI32, kI32}, {kI8, kI4}, kProInt) + Rows({kI16, kI8, kT, kT}, {kI48}) +
           Rows({kT, kT, kF32, kT}, floats) +
           Rows({kT, kT, kF16, kF16}, {kF16, kF8E4M3FN, kF8E5M2});
  }
  if (is("matmul")) {
    return Rows({kT, kT, kI32}, {kI8}, kProInt) + Rows({kT, kT, kI48}, {kI16}) +
           Rows({kT, kT, kF32}, floats) + Rows({kT, kT, kF16}, {kF16, kF8E4M3FN, kF8E5M2});
  }
  if (is("fft2d")) return Rows(binary, {kF32}, kFft);
  if (is("rfft2d")) return Rows(unary, {kF32}, kFft);
  if (is("resize")) {
    return narrow(unary) + Rows({kI8, kT}, {kI32}, kProInt) + Rows({kI16, kT}, {kI48}) +
           Rows(unary, floats);
  }

  if (is("pad reshape reverse slice tile transpose")) {
    return Rows(unary, {kBool}) + Rows(unary, ints, kProInt) + Rows(unary, all_floats);
  }
  if (is("concat")) {
    return Rows(unary, {kBool}) + narrow(unary) + Rows(unary, {kI32}, kProInt) +
           Rows(unary, all_floats);
  }
  if (is("gather scatter")) {
    return Rows({kT, kI32, kT}, ints, kProInt) + Rows({kT, kI32, kT}, all_floats);
  }
  if (is("const identity")) {
    return Rows(unary, {kBool, kI4, kI8, kI16, kI32, kI48}) + Rows(unary, all_floats);
  }
  if (is("variable variable_read variable_write")) {
    return Rows({kT}, {kI8}, kProInt | kVariable) + Rows({kT}, {kF16, kF32}, kVariable);
  }

  TypeTable rows;
  if (is("rescale")) {
    for (const DType from : {kI8, kI16, kI32, kI48}) rows = rows + Rows({from, kT}, ints, kProInt);
  }
  if (is("cast")) {
    const auto both_ways = [&](DType one, const DTypes& others, Features needs = 0) {
      rows = rows + Rows({one, kT}, others, needs) + Rows({kT, one}, others, needs);
    };
    both_ways(kBool, ints, kProInt);
    both_ways(kI8, {kI16, kI32}, kProInt);
    both_ways(kI16, {kI32}, kProInt);
    both_ways(kF32, {kF16, kBF16});
    for (const DType one : floats) {
      both_ways(one, ints);
      both_ways(one, fp8);
    }
  }
  return rows;
}

const TypeRow* FindRow(const TypeTable& table, const DTypes& dtypes) {
  const auto row = std::ranges::find(table, dtypes, &TypeRow::dtypes);
  return row != table.end() ? &*row : nullptr;
}

TypeTable NearestRows(const TypeTable& table, const DTypes& dtypes) {
  const auto distance = [&](const TypeRow& row) {
    return std::inner_product(dtypes.begin(), dtypes.end(), row.dtypes.begin(), 0, std::plus(),
                              std::not_equal_to());
  };
  TypeTable nearest;
  for (const TypeRow& row : table) {
    if (!nearest.empty() && distance(row) < distance(nearest[0])) nearest.clear();
    if (nearest.empty() || distance(row) == distance(nearest[0])) nearest.push_back(row);
  }
  return nearest;
}

std::string RowText(const DTypes& dtypes) {
  const auto name = [](std::string* text, DType dtype) { *text += DTypeName(dtype); };
  return absl::StrCat("(", absl::StrJoin(dtypes, ", ", name), ")");
}

std::string TableText(const TypeTable& table, const char* separator) {
  return absl::StrJoin(table, separator, [](std::string* text, const TypeRow& row) {
    absl::StrAppend(text, RowText(row.dtypes), row.needs == 0 ? "" : " with ",
                    absl::StrJoin(FeatureNames(row.needs), " + "));
  });
}

}  // namespace shapeproof::tosa
