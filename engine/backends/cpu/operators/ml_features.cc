// The operators of ai.onnx.ml that prepare features.

#include <bit>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/element.h"
#include "ops/lang/categories.h"
#include "ops/ml/attribute_lists.h"

namespace shapeproof {
namespace {

absl::Status ExtractFeatures(const CpuCall& c) {
  const int64_t width = c.In(0).shape.back(), count = c.Out(0).shape.back();
  const int64_t bytes = ElementBytes(c.In(0).dtype);
  const int64_t* indices = Elements<int64_t>(c.In(1));
  c.ForEach(ElementCount(c.Out(0).shape) / count, count, [&](int64_t row) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(Elements<char>(c.Out(0)) + (row * count + i) * bytes,
                  Elements<char>(c.In(0)) + (row * width + indices[i]) * bytes, bytes);
    }
  });
  return absl::OkStatus();
}

absl::Status Binarize(const CpuCall& c) {
  const Reals x(c.In(0)), y(c.Out(0));
  const double threshold = c.Float("threshold");
  c.ForEach(ElementCount(c.In(0).shape), 1, [&](int64_t i) { y.Set(i, x[i] > threshold ? 1 : 0); });
  return absl::OkStatus();
}

absl::Status VectorizeFeatures(const CpuCall& c) {
  const std::vector<int64_t>& widths = c.List("inputdimensions");
  const int64_t rows = c.Out(0).shape[0], total = c.Out(0).shape[1];
  const Reals y(c.Out(0));
  c.ForEach(rows, total, [&](int64_t row) {
    int64_t at = row * total;
    for (size_t k = 0; k < widths.size(); ++k) {
      const Reals x(c.In(k));
      const int64_t given = ElementCount(c.In(k).shape) / rows;
      for (int64_t i = 0; i < widths[k]; ++i) y.Set(at++, i < given ? x[row * given + i] : 0);
    }
  });
  return absl::OkStatus();
}

absl::Status Impute(const CpuCall& c) {
  const DeviceTensor &in = c.In(0), &out = c.Out(0);
  if (IsInteger(in.dtype)) {
    const std::vector<int64_t>& values = c.List("imputed_value_int64s");
    const int64_t missing = c.Int("replaced_value_int64");
    c.ForEach(ElementCount(in.shape), 1, [&](int64_t i) {
      const int64_t x = IntegerOf(in, i);
      StoreAs(out.dtype, out.data, i, x == missing ? values[i % values.size()] : x);
    });
    return absl::OkStatus();
  }
  const std::vector<float>& values = c.List<float>("imputed_value_floats");
  const double missing = c.Float("replaced_value_float");
  const Reals x(in), y(out);
  c.ForEach(ElementCount(in.shape), 1, [&](int64_t i) {
    const bool is_missing = std::isnan(missing) ? std::isnan(x[i]) : x[i] == missing;
    y.Set(i, is_missing ? values[i % values.size()] : x[i]);
  });
  return absl::OkStatus();
}

absl::Status NormalizeRows(const CpuCall& c) {
  const int64_t width = c.In(0).shape.back();
  const bool by_peak = c.Text("norm") == "MAX", by_squares = c.Text("norm") == "L2";
  const Reals x(c.In(0)), y(c.Out(0));
  c.ForEach(ElementCount(c.In(0).shape) / width, 2 * width, [&](int64_t row) {
    double norm = by_peak ? std::numeric_limits<float>::lowest() : 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      norm = by_peak ? std::max(norm, x[i]) : norm + (by_squares ? x[i] * x[i] : std::fabs(x[i]));
    }
    if (by_squares) norm = std::sqrt(norm);
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      y.Set(i, norm == 0 ? x[i] : x[i] / norm);
    }
  });
  return absl::OkStatus();
}

absl::Status ScaleFeatures(const CpuCall& c) {
  const std::vector<float>&offsets = c.List<float>("offset"), &scales = c.List<float>("scale");
  const Reals x(c.In(0)), y(c.Out(0));
  // A tree that follows may split at the last bit, so each step is rounded as ONNX Runtime's is.
  const bool is_wide = c.In(0).dtype == DType::kF64;
  c.ForEach(ElementCount(c.In(0).shape), 2, [&](int64_t i) {
    const float offset = offsets[i % offsets.size()], scale = scales[i % scales.size()];
    y.Set(i, is_wide ? (x[i] - offset) * scale : (static_cast<float>(x[i]) - offset) * scale);
  });
  return absl::OkStatus();
}

// Keys with their places in a list, in order. Of equal keys, the first counts.
struct KeyTable {
  void Sort() { std::ranges::stable_sort(entries, {}, &Entry::first); }

  std::optional<int64_t> Find(std::optional<int64_t> key) const {
    if (!key) return std::nullopt;
    const auto found = std::ranges::lower_bound(entries, *key, {}, &Entry::first);
    if (found == entries.end() || found->first != *key) return std::nullopt;
    return found->second;
  }

  using Entry = std::pair<int64_t, int64_t>;
  std::vector<Entry> entries;
};

absl::StatusOr<std::shared_ptr<void>> SortCategories(const KernelRequest& request) {
  const std::vector<int64_t>& categories = AttributesOf(request).List("cats_int64s");
  auto table = std::make_shared<KeyTable>();
  // The last of equal categories gets the 1.
  for (int64_t i = std::ssize(categories); i-- > 0;) table->entries.emplace_back(categories[i], i);
  table->Sort();
  return table;
}

absl::Status EncodeOneHot(const CpuCall& c) {
  const auto& table = *static_cast<const KeyTable*>(c.packed);
  const DeviceTensor& in = c.In(0);
  const bool is_float = IsFloat(in.dtype);
  const int64_t width = c.Out(0).shape.back();
  c.ForEach(ElementCount(in.shape), width, [&](int64_t i) {
    float* row = Elements<float>(c.Out(0)) + i * width;
    std::fill_n(row, width, 0);
    const auto place = table.Find(is_float ? CategoryOf(Reals(in)[i]) : IntegerOf(in, i));
    if (place) row[*place] = 1;
  });
  return absl::OkStatus();
}

struct LabelTable {
  KeyTable keys;
  Tensor values, fallback;
};

// Equal floats have one key. From opset 4 on, NaN equals NaN.
std::optional<int64_t> LabelKey(const DeviceTensor& tensor, int64_t i, int opset) {
  if (!IsFloat(tensor.dtype)) return IntegerOf(tensor, i);
  const double value = Reals(tensor)[i];
  if (std::isnan(value)) return opset >= 4 ? std::optional<int64_t>(-1) : std::nullopt;
  return std::bit_cast<int64_t>(value == 0 ? 0.0 : value);
}

absl::Status TakesNumericLabels(const KernelRequest& request) {
  const auto values = ml::FindEncoderList(*request.attributes, "values");
  return request.opset < 2 || (values.ok() && values->dtype == DType::kString)
             ? Unsupported(request, "labels that are strings")
             : TakesReals(request);
}

absl::StatusOr<std::shared_ptr<void>> SortLabels(const KernelRequest& request) {
  const Attributes& attributes = *request.attributes;
  SP_ASSIGN_OR_RETURN(const StoredTensor stored_keys, ml::FindEncoderList(attributes, "keys"));
  SP_ASSIGN_OR_RETURN(const StoredTensor stored_values, ml::FindEncoderList(attributes, "values"));
  if (!IsConvertible(stored_keys.dtype))
    return absl::InvalidArgumentError("its keys are no numbers");
  auto table = std::make_shared<LabelTable>();
  SP_ASSIGN_OR_RETURN(const Tensor keys, stored_keys.load());
  SP_ASSIGN_OR_RETURN(table->values, stored_values.load());
  SP_ASSIGN_OR_RETURN(table->fallback, ml::EncoderDefault(attributes, stored_values.dtype));
  const DeviceTensor view = {keys.dtype, keys.shape, keys.data.get()};
  for (int64_t i = 0; i < keys.shape[0]; ++i) {
    if (const auto key = LabelKey(view, i, request.opset))
      table->keys.entries.emplace_back(*key, i);
  }
  table->keys.Sort();
  return table;
}

absl::Status EncodeLabels(const CpuCall& c) {
  const auto& table = *static_cast<const LabelTable*>(c.packed);
  const int64_t bytes = ElementBytes(table.values.dtype);
  c.ForEach(ElementCount(c.In(0).shape), 16, [&](int64_t i) {
    const std::optional<int64_t> place = table.keys.Find(LabelKey(c.In(0), i, c.opset));
    std::memcpy(Elements<char>(c.Out(0)) + i * bytes,
                place ? table.values.as<char>() + *place * bytes : table.fallback.as<char>(),
                bytes);
  });
  return absl::OkStatus();
}

}  // namespace

CpuKernels MlFeatureKernels() {
  return {{"ai.onnx.ml.ArrayFeatureExtractor", ExtractFeatures},
          {"ai.onnx.ml.Binarizer", Binarize},
          {"ai.onnx.ml.FeatureVectorizer", VectorizeFeatures},
          {"ai.onnx.ml.Imputer", Impute},
          {.op = "ai.onnx.ml.LabelEncoder",
           .run = EncodeLabels,
           .accepts = TakesNumericLabels,
           .prepare = SortLabels},
          {"ai.onnx.ml.Normalizer", NormalizeRows},
          {.op = "ai.onnx.ml.OneHotEncoder", .run = EncodeOneHot, .prepare = SortCategories},
          {"ai.onnx.ml.Scaler", ScaleFeatures}};
}

}  // namespace shapeproof
