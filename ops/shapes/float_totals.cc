#include "ops/shapes/float_totals.h"

#include <algorithm>
#include <cmath>

#include "ops/shapes/axes.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {

Contents FloatTotals(const std::string& op, const TensorInfo& x, const Ints& axes) {
  const std::optional<FloatRange> each = FloatRangeOf(x);
  if (!each || (x.dtype != DType::kF32 && x.dtype != DType::kF64)) return {};
  const Interval count = Product(Pick(*x.shape, axes)).range();
  if (op == "ReduceMax" || op == "ReduceMin") {
    return count.low > 0 ? Contents{.chain = Chain::Start(each)} : Contents();
  }
  if ((op != "ReduceSum" && op != "CumSum") || count.high > kMaxElements) return {};
  // In any order, each element goes through fewer roundings than there are elements.
  const auto most = static_cast<double>(count.high);
  const double gain = most * std::exp((most + 4) * std::ldexp(1.0, -PrecisionOf(x.dtype)));
  // Adding a number never moves a sum against that number's sign. A running sum may be of none.
  const bool has_some = op == "ReduceSum" && count.low > 0;
  return FloatsBetween(each->low < 0 ? each->low * gain
                       : has_some    ? each->low
                                     : 0,
                       each->high > 0 ? each->high * gain
                       : has_some     ? each->high
                                      : 0,
                       x.dtype);
}

}  // namespace shapeproof
